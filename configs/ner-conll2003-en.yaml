task: ner
data: conll2003
init: en
epochs: 12
tagger: {swap_spans: 0.05, blend_names: 0.12, recase: 0.06}
