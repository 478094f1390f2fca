task: translation
data: multi30k
epochs: 14
backbone: {dropout: 0.25}
decoder: {dropout: 0.25, hide_previous: 0.1}
training: {weight_decay: 0.15, average: 0.15}
