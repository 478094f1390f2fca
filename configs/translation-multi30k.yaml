task: translation
data: multi30k
epochs: 6
training: {weight_decay: 0.1}
