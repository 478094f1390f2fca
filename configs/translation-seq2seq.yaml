# The fixed-vector Seq2Seq with plain recurrent cells (Sutskever et al. 2014, Cho et al. 2014).
task: translation
data: multi30k
epochs: 10
backbone: {cell: rnn, bidirectional: false, hidden: 256, layers: 1, attention: none, word_features: false}
decoder: {kind: bahdanau, cell: rnn, attention: none, copy: false, share_embeddings: false}
training: {learning_rate: 0.001}
