task: sentiment
data: sst
epochs: 6
embeddings: google-bert/bert-base-uncased
backbone: {vocabulary: 40000, piece_count: 1}
training: {learning_rate: 0.008}
tagger: {hide_spelling: 0.2}
