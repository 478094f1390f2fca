# The English backbone's first stage. Its card, toolkit/model/backbones/en/README.md, has the text and the commands.
teacher: FacebookAI/roberta-base
embeddings: [google-bert/bert-base-uncased, FacebookAI/roberta-base]
epochs: 8
backbone: {layers: 2, hidden: 192, embedding: 256, vocabulary: 8000}
pretraining: {words: 776032, layers: [4, 6, 8], components: 256}
training: {batch_tokens: 2500, learning_rate: 0.003}
