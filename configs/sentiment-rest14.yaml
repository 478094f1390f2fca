task: sentiment
data: rest14
epochs: 16
embeddings: [google-bert/bert-base-uncased, FacebookAI/roberta-base]
