"""Span scores from seqeval, and a trivial tagger to compare with."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any

from toolkit.data.scoring import Counts, Diagnostics, Tally, span_set
from toolkit.io.rows import Record, Scores
from toolkit.text.words import split_words

from .formats.records import span_record
from .nesting import in_order

_Span = tuple[int, int, str]
_LONGEST = 8
_NAMES = {"f1": "f1-score", "precision": "precision", "recall": "recall"}


def look_up(train: Iterable[Record], records: list[Record]) -> list[Record]:
    """From left to right, the longest stretch that was a span in training gets its most common label there."""
    seen: dict[tuple[str, ...], Counter[str]] = {}
    for record in train:
        for known in record["spans"]:
            seen.setdefault(tuple(split_words(known["text"]).words), Counter())[known["label"]] += 1
    predictions = []
    for record in records:
        words, starts, ends = split_words(record["text"])
        spans = []
        first = 0
        while first < len(words):
            stops = range(min(len(words), first + _LONGEST), first, -1)
            stop = next((stop for stop in stops if tuple(words[first:stop]) in seen), None)
            if stop:
                label = seen[tuple(words[first:stop])].most_common(1)[0][0]
                spans.append(span_record(record["text"], starts[first], ends[stop - 1], label))
            first = stop or first + 1
        predictions.append({"text": record["text"], "spans": spans})
    return predictions


def scorable(predicted: list[Record], gold: list[Record]) -> list[Record]:
    """Without the matches of patterns whose label no gold span has. Nobody has marked those, so they aren't wrong."""
    marked = {span["label"] for record in gold for span in record["spans"]}
    return [
        {"spans": [span for span in record["spans"] if span.get("source") != "patterns" or span["label"] in marked]}
        for record in predicted
    ]


def _span_sets(predicted: list[Record], gold: list[Record]) -> list[tuple[set[_Span], set[_Span]]]:
    return list(zip(map(span_set, scorable(predicted, gold)), map(span_set, gold), strict=True))


def span_scores(predicted: list[Record], gold: list[Record]) -> Scores:
    """A span is right if its offsets and its label are. In all, and as `f1/LABEL` for each label.

    Where gold spans nest, `inner_recall` is the share found of those that lie inside a longer one.
    """
    from seqeval.metrics import classification_report

    # Each distinct span takes one place in an IOB2 sequence, so that overlapping spans and those that end inside a
    # word count too. Labels go by number, because seqeval reads meaning into hyphens and underscores.
    pairs = _span_sets(predicted, gold)
    labels = sorted({label for ours, theirs in pairs for _, _, label in ours | theirs})
    if not labels:
        return dict.fromkeys(_NAMES, 0.0)
    tags = {label: f"B-{index}" for index, label in enumerate(labels)}
    places = [(span, ours, theirs) for ours, theirs in pairs for span in ours | theirs]
    found = [tags[span[2]] if span in ours else "O" for span, ours, _ in places]
    wanted = [tags[span[2]] if span in theirs else "O" for span, _, theirs in places]
    report = classification_report([wanted], [found], output_dict=True, zero_division=0)
    parts = {"": report["micro avg"]} | {f"/{label}": report[str(index)] for index, label in enumerate(labels)}
    scores = {name + part: 100 * float(row[key]) for part, row in parts.items() for name, key in _NAMES.items()}
    inner = [span in ours for ours, theirs in pairs for span in inner_spans(theirs)]
    return scores | ({"inner_recall": 100 * sum(inner) / len(inner)} if inner else {})


def span_tally(predicted: list[Record], gold: list[Record]) -> Tally:
    """`span_scores` as counts, by the part of a metric's name that they are for."""
    by_record = []
    for ours, theirs in _span_sets(predicted, gold):
        counts: Counter[tuple[str, str]] = Counter()
        for kind, spans in (("right", ours & theirs), ("found", ours), ("wanted", theirs)):
            counts.update((part, kind) for _, _, label in spans for part in ("", f"/{label}"))
        for span in inner_spans(theirs):
            counts.update({("inner", "wanted"): 1, ("inner", "right"): int(span in ours)})
        by_record.append(counts)
    return Tally(by_record, _scores_of_totals)


def _scores_of_totals(totals: Counts) -> Scores:
    scores = dict.fromkeys(_NAMES, 0.0)
    for part in {part for (part, _), total in totals.items() if total}:
        right, found, wanted = (totals.get((part, kind), 0) for kind in ("right", "found", "wanted"))
        if part == "inner":
            scores["inner_recall"] = 100 * right / wanted
            continue
        scores[f"f1{part}"] = 200 * right / (found + wanted)
        scores[f"precision{part}"] = 100 * right / max(found, 1)
        scores[f"recall{part}"] = 100 * right / max(wanted, 1)
    return scores


def inner_spans(spans: Iterable[_Span]) -> Iterator[_Span]:
    """Those that lie inside a longer one."""
    widest = (0, 0)
    for span in in_order(spans):
        if span[1] > widest[1]:
            widest = span[:2]
        elif span[:2] != widest:
            yield span


def labels_at(record: Record, offsets: list[int]) -> list[str]:
    """The label of the span over each of these rising offsets, or an empty string."""
    labels = [""] * len(offsets)
    for span in record["spans"]:
        first = bisect_left(offsets, span["start"])
        stop = bisect_left(offsets, span["end"])
        labels[first:stop] = [span["label"]] * (stop - first)
    return labels


def confusion_table(predicted: list[Record], gold: list[Record]) -> list[list[Any]]:
    """Gold labels down and predicted ones across, for spans with the same offsets. The rest go under `(none)`."""
    pairs: Counter[tuple[str, str]] = Counter()
    for ours, theirs in _span_sets(predicted, gold):
        pairs.update((label, label) for _, _, label in ours & theirs)
        missed = _labels_by_place(theirs - ours)
        wrong = _labels_by_place(ours - theirs)
        for place in missed.keys() | wrong.keys():
            pairs.update(zip_longest(missed.get(place, []), wrong.get(place, []), fillvalue="(none)"))
    labels = [*sorted({label for pair in pairs for label in pair} - {"(none)"}), "(none)"]
    return [["gold \\ predicted", *labels], *([row, *(pairs[row, column] for column in labels)] for row in labels)]


def _labels_by_place(spans: set[_Span]) -> dict[tuple[int, int], list[str]]:
    labels: dict[tuple[int, int], list[str]] = {}
    for start, end, label in sorted(spans):
        labels.setdefault((start, end), []).append(label)
    return labels


class TaggingDiagnostics(Diagnostics):
    def error_size(self, predicted: Record, gold: Record) -> float:
        ((ours, theirs),) = _span_sets([predicted], [gold])
        return len(ours ^ theirs)

    def confusions(self, predicted: list[Record], gold: list[Record]) -> list[list[Any]]:
        return confusion_table(predicted, gold)

    def tally(self, predicted: list[Record], gold: list[Record]) -> Tally:
        return span_tally(predicted, gold)

    def baseline(self, train: Iterable[Record], records: list[Record]) -> tuple[str, list[Record]]:
        return "look-up", look_up(train, records)
