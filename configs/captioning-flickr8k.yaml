task: captioning
data: flickr8k
epochs: 12
cnn: {name: resnet50, grid: 3, dropout: 0.6}
decoder: {dropout: 0.3}
training: {learning_rate: 0.003, weight_decay: 0.2, average: 0.2}
