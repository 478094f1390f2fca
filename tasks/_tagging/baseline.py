"""The trivial tagger: mark what the training data marked."""

from collections import Counter
from collections.abc import Iterable

from toolkit.data.rows import Record
from toolkit.text.words import split_words

from .formats.records import span

_LONGEST = 8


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
                spans.append(span(record["text"], starts[first], ends[stop - 1], label))
            first = stop or first + 1
        predictions.append({"text": record["text"], "spans": spans})
    return predictions
