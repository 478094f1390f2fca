task: ner
data: wnut17
epochs: 8
embeddings: [google-bert/bert-base-uncased, FacebookAI/roberta-base, google-bert/bert-base-multilingual-cased]
backbone: {embedding: 256}
tagger: {hide_spelling: 0.95, miss_cost: 5}
