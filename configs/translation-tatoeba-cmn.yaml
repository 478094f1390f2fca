task: translation
data: tatoeba-cmn
epochs: 4
backbone: {embedding: 192, layers: 1}
