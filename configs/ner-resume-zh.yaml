task: ner
data: resume-zh
epochs: 8
embeddings: google-bert/bert-base-chinese
tagger: {hide_spelling: 0.3, hide_word: 0.03, swap_spans: 0.3, miss_cost: 0.3}
