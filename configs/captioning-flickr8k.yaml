task: captioning
data: flickr8k
epochs: 6
cnn: {name: resnet50, grid: 4}
