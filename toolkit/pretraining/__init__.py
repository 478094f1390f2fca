"""`pretrain`: a backbone learns from raw text, by imitating a Transformer and by guessing masked words."""
