# The English backbone's second stage, on other text. Give it the first stage's folder as --init.
teacher: FacebookAI/roberta-base
epochs: 8
training: {batch_tokens: 4000, learning_rate: 0.003, backbone_rate: 1.0}
