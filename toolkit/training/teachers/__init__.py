"""`fit --text` and `--teacher`: raw text, labelled by a model, as more training data."""
