# The multilingual backbone. Its card, toolkit/model/backbones/multi/README.md, has the text and the commands.
teacher: google-bert/bert-base-multilingual-cased
sentence_teacher: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
epochs: 10
backbone: {layers: 2, hidden: 192, embedding: 192, vocabulary: 8000, piece_count: 12}
pretraining: {words: 1500000, file_power: 0.5, prefer_names: 1, name_weight: 2, layers: [4, 6, 8], sentence_weight: 0.5}
training: {batch_tokens: 3000, learning_rate: 0.003}
