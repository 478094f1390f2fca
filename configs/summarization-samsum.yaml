task: summarization
data: samsum
epochs: 8
embeddings: [google-bert/bert-base-uncased]
backbone: {layers: 1, dropout: 0.25}
decoder: {dropout: 0.25, hide_previous: 0.1}
search: {beam: 32, consensus: true}
training: {batch_tokens: 5000, weight_decay: 0.15, average: 0.2}
