"""Accuracy and F1 over labels, as scikit-learn defines them."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from toolkit.data.scoring import Counts, Diagnostics, Tally
from toolkit.io.rows import Record, Scores

_CONFUSIONS = 10
_NONE = "(none)"


def labels_of(record: Record) -> list[str]:
    """Of a labelled record or a prediction, with one label or with several."""
    if "labels" in record:
        return list(record["labels"])
    return [] if record.get("label") is None else [record["label"]]


def _counts(predicted: Record, gold: Record) -> Counter[Any]:
    ours = set(labels_of(predicted))
    theirs = set(labels_of(gold))
    counts: Counter[Any] = Counter(records=1, right=int(ours == theirs))
    for kind, labels in (("hits", ours & theirs), ("predicted", ours), ("gold", theirs)):
        counts.update((kind, label) for label in labels)
    return counts


def label_tally(predicted: list[Record], gold: list[Record]) -> Tally:
    """`accuracy` wants all of a text's labels right. `macro_f1` is over the labels that occur on either side."""
    labels = sorted({label for record in (*predicted, *gold) for label in labels_of(record)})
    is_multi_label = any("labels" in record for record in (*predicted, *gold))

    def scores(totals: Counts) -> Scores:
        table = {label: [totals.get((kind, label), 0) for kind in ("hits", "predicted", "gold")] for label in labels}
        by_label = {label: _f1(*own) for label, own in table.items() if any(own)}
        found = {
            "accuracy": 100 * totals.get("right", 0) / max(totals.get("records", 0), 1),
            "macro_f1": sum(own["f1"] for own in by_label.values()) / max(len(by_label), 1),
        }
        if is_multi_label:
            found["micro_f1"] = _f1(*(sum(own[kind] for own in table.values()) for kind in range(3)))["f1"]
        return found | {f"{name}/{label}": value for label, own in by_label.items() for name, value in own.items()}

    return Tally([_counts(*pair) for pair in zip(predicted, gold, strict=True)], scores)


def _f1(hits: float, predicted: float, gold: float) -> Scores:
    return {
        "f1": 200 * hits / max(predicted + gold, 1),
        "precision": 100 * hits / max(predicted, 1),
        "recall": 100 * hits / max(gold, 1),
    }


def label_scores(predicted: list[Record], gold: list[Record]) -> Scores:
    counts, scores = label_tally(predicted, gold)
    totals: Counter[Any] = Counter()
    for own in counts:
        totals.update(own)
    return scores(totals)


def scored_labels(prediction: Record) -> dict[str, float]:
    """A label without a score, as in another tool's file, is certain."""
    scores = prediction.get("scores", {})
    return {label: scores.get(label, prediction.get("score", 1.0)) for label in labels_of(prediction)}


class ClassificationDiagnostics(Diagnostics):
    def error_size(self, predicted: Record, gold: Record) -> float:
        """The surer a wrong prediction, the larger. So on training data, likely wrong labels come first."""
        theirs = labels_of(gold)
        if set(labels_of(predicted)) == set(theirs):
            return 0.0
        return 1 + 99 * max((own for label, own in scored_labels(predicted).items() if label not in theirs), default=0)

    def confusions(self, predicted: list[Record], gold: list[Record]) -> list[list[Any]]:
        pairs: Counter[tuple[str, str]] = Counter()
        for ours, theirs in zip(map(labels_of, predicted), map(labels_of, gold), strict=True):
            missed = [label for label in theirs if label not in ours]
            extra = [label for label in ours if label not in theirs]
            if missed or extra:
                pairs.update((wanted, found) for wanted in missed or [_NONE] for found in extra or [_NONE])
        rows = [[f"  {wanted}", found, times] for (wanted, found), times in pairs.most_common(_CONFUSIONS)]
        return [["the commonest confusions", "taken for", "times"], *rows] if rows else []

    def tally(self, predicted: list[Record], gold: list[Record]) -> Tally:
        return label_tally(predicted, gold)

    def baseline(self, train: Iterable[Record], records: list[Record]) -> tuple[str, list[Record]]:
        ((commonest, _),) = Counter(label for record in train for label in labels_of(record)).most_common(1)
        return "the commonest label", [{"label": commonest} for _ in records]
