task: captioning
data: flickr8k
epochs: 6
cnn: {name: resnet50, grid: 3, dropout: 0.5}
training: {learning_rate: 0.003, weight_decay: 0.15}
