# The English backbone. Its card, toolkit/model/backbones/en/README.md, has the text and the commands.
teacher: FacebookAI/roberta-base
sentence_teacher: sentence-transformers/all-MiniLM-L6-v2
epochs: 8
backbone: {layers: 2, hidden: 224, embedding: 256, vocabulary: 8000, piece_count: 2}
pretraining:
  table_teacher: google-bert/bert-base-cased
  table_width: 160
  words: 3600000
  file_power: 0.3
  prefer_names: 1
  name_weight: 2
  layers: [4, 6, 8]
  recase: 0.1
training: {batch_tokens: 4000, learning_rate: 0.003}
