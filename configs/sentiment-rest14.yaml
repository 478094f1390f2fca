task: sentiment
data: rest14
epochs: 20
embeddings: [google-bert/bert-base-uncased, FacebookAI/roberta-base]
backbone: {embedding: 192, dropout: 0.25, vector_dropout: 0.3}
training: {weight_decay: 0.15, average: 0.25, patience: 0}
tagger: {hide_spelling: 0.6, adversarial: 0.16, swap_spans: 0.15, miss_cost: 0.5}
