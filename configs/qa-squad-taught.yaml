task: qa
data: squad
epochs: 6
embeddings: [google-bert/bert-base-uncased, FacebookAI/roberta-base]
teacher: distilbert/distilbert-base-cased-distilled-squad
teaching: {gold_weight: 1, temperature: 2}
training: {weight_decay: 0.15, average: 0.2}
backbone: {dropout: 0.3}
reader: {hide_spelling: 0.8, other_contexts: 0.02}
