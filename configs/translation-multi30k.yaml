task: translation
data: multi30k
epochs: 20
embeddings: [google-bert/bert-base-uncased]
backbone: {dropout: 0.3}
decoder: {dropout: 0.3, hide_previous: 0.1}
training: {weight_decay: 0.15, average: 0.15, patience: 0}
