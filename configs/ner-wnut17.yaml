task: ner
data: wnut17
epochs: 12
embeddings: [google-bert/bert-base-uncased, FacebookAI/roberta-base]
backbone: {vector_dropout: 0.35}
tagger: {hide_spelling: 0.95, miss_cost: 5}
