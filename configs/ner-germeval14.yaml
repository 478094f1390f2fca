task: ner
data: germeval14
epochs: 7
embeddings: google-bert/bert-base-multilingual-cased
backbone: {embedding: 160, vocabulary: 6000}
training: {weight_decay: 0.1}
tagger: {hide_spelling: 0.5, hide_word: 0.05, blend_names: 0.08, miss_cost: 1.2}
