# Everyday English into German. Pairs with one English side fall in one split.
task: translation
data: tatoeba-deu
epochs: 10
minutes: 42
init: none
backbone: {vocabulary: 10000, dropout: 0.15}
decoder: {dropout: 0.15, hide_previous: 0.05}
training: {batch_tokens: 4000, weight_decay: 0.1, average: 0.1, patience: 0}
