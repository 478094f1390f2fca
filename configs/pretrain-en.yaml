# The shipped English backbone. Its text is the folder raw-en: add --text FOLDER and --out DIR.
teacher: FacebookAI/roberta-base
embeddings: [google-bert/bert-base-uncased, FacebookAI/roberta-base]
epochs: 12
backbone: {layers: 3, hidden: 192, embedding: 256, vocabulary: 16000}
pretraining: {layers: [6, 8, 10], components: 256}
training: {batch_tokens: 24000, learning_rate: 0.003}
