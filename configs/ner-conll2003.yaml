task: ner
data: conll2003
epochs: 14
embeddings: [google-bert/bert-base-uncased, FacebookAI/roberta-base, google-bert/bert-base-multilingual-cased]
backbone: {embedding: 256, hidden: 160, dropout: 0.3, vector_dropout: 0.3}
training: {weight_decay: 0.15}
tagger: {hide_spelling: 0.75, hide_word: 0.1, swap_spans: 0.15}
