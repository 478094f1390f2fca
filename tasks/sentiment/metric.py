"""Scores over words."""

from collections import Counter

from toolkit.data.scoring import Counts, Tally, joined
from toolkit.io.rows import Record, Scores
from toolkit.text.words import split_words

from .._tagging.metric import TaggingDiagnostics, labels_at, span_tally


def word_scores(predicted: list[Record], gold: list[Record]) -> Scores:
    """Over the file's words where it has them. Having no label is a class too, wherever it occurs."""
    pairs: Counter[tuple[str, str]] = Counter()
    for ours, theirs in zip(predicted, gold, strict=True):
        pairs.update(_label_pairs(ours, theirs))
    return _scores_of_pairs(pairs)


def _label_pairs(ours: Record, theirs: Record) -> Counter[tuple[str, str]]:
    starts = [start for start, _ in theirs["words"]] if "words" in theirs else split_words(theirs["text"]).starts
    return Counter(zip(labels_at(ours, starts), labels_at(theirs, starts), strict=True))


def _scores_of_pairs(pairs: Counts) -> Scores:
    classes = sorted({label for pair, number in pairs.items() if number for label in pair})
    right = {label: pairs.get((label, label), 0) for label in classes}
    f1s = [2 * right[label] / sum(n * pair.count(label) for pair, n in pairs.items()) for label in classes]
    accuracy = sum(right.values()) / max(sum(pairs.values()), 1)
    return {"accuracy": 100 * accuracy, "macro_f1": 100 * sum(f1s) / max(len(f1s), 1)}


class SentimentDiagnostics(TaggingDiagnostics):
    def tally(self, predicted: list[Record], gold: list[Record]) -> Tally:
        by_word = Tally(list(map(_label_pairs, predicted, gold)), _scores_of_pairs)
        return joined(span_tally(predicted, gold), by_word)
