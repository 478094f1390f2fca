task: sentiment
data: rest14
init: en
epochs: 12
tagger: {hide_spelling: 0.25, adversarial: 0.015, swap_spans: 0.2}
