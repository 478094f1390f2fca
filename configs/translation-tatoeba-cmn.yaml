task: translation
data: tatoeba-cmn
epochs: 5
backbone: {embedding: 192, layers: 1}
