task: captioning
data: flickr8k
init: none
epochs: 12
cnn: {name: convnext_tiny, grid: 3, dropout: 0.5}
decoder: {dropout: 0.25, hide_previous: 0.2}
search: {beam: 32, consensus: true}
training: {learning_rate: 0.003, weight_decay: 0.15, average: 0.2}
