task: ner
data: conll2003
epochs: 24
embeddings: [google-bert/bert-base-uncased, FacebookAI/roberta-base]
backbone: {dropout: 0.25, vector_dropout: 0.3}
tagger: {hide_spelling: 0.7, adversarial: 0.08}
