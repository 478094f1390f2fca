task: ner
data: litbank
epochs: 10
embeddings: google-bert/bert-base-uncased
