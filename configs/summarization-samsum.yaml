task: summarization
data: samsum
epochs: 3
backbone: {layers: 1}
training: {batch_tokens: 5000}
