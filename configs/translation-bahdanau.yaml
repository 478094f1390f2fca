# Bahdanau, Cho and Bengio 2015, at a laptop's size.
task: translation
data: multi30k
epochs: 10
backbone: {cell: gru-bahdanau, layers: 1, attention: none, word_features: false}
decoder: {kind: bahdanau, cell: gru-bahdanau, attention: additive, copy: false, share_embeddings: false}
