task: ner
data: conll2003
epochs: 14
embeddings: [google-bert/bert-base-uncased, FacebookAI/roberta-base, google-bert/bert-base-multilingual-cased]
backbone: {embedding: 192, hidden: 144, dropout: 0.2, vector_dropout: 0.25}
training: {weight_decay: 0.15, average: 0.2}
tagger: {hide_spelling: 0.6, hide_word: 0.05, swap_spans: 0.05, blend_names: 0.12, recase: 0.06, adversarial: 0.12}
