# For the fastest prediction: one narrow layer, no attention, and one table of vectors.
task: ner
data: conll2003
epochs: 12
embeddings: google-bert/bert-base-uncased
backbone: {hidden: 96, layers: 1, attention: none, dropout: 0.15, vector_dropout: 0.15}
training: {weight_decay: 0.1, average: 0.2}
tagger: {hide_spelling: 0.6, hide_word: 0.05, blend_names: 0.12, recase: 0.04, adversarial: 0.1}
