"""Scores over words."""

from collections import Counter

from toolkit.data.rows import Record, Scores
from toolkit.text.words import split_words

from .._tagging.metric import labels_at


def word_scores(predicted: list[Record], gold: list[Record]) -> Scores:
    """Over the file's words where it has them. Having no label is a class too, wherever it occurs."""
    pairs: Counter[tuple[str, str]] = Counter()
    for ours, theirs in zip(predicted, gold, strict=True):
        starts = [start for start, _ in theirs["words"]] if "words" in theirs else split_words(theirs["text"]).starts
        pairs.update(zip(labels_at(ours, starts), labels_at(theirs, starts), strict=True))
    classes = sorted({label for pair in pairs for label in pair})
    f1s = [2 * pairs[label, label] / sum(n * pair.count(label) for pair, n in pairs.items()) for label in classes]
    right = sum(pairs[label, label] for label in classes)
    return {"accuracy": 100 * right / max(pairs.total(), 1), "macro_f1": 100 * sum(f1s) / max(len(f1s), 1)}
