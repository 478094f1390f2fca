task: sentiment
data: rest14
epochs: 10
embeddings: [google-bert/bert-base-uncased, FacebookAI/roberta-base, openai-community/gpt2]
backbone: {embedding: 256, vector_dropout: 0.4}
