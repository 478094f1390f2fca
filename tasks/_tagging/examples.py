"""Training examples of a tagger: `{"words": [...], "spans": [[first, stop, label's index], ...]}`."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from itertools import accumulate, chain

from toolkit.console import count
from toolkit.data.rows import Record, Report
from toolkit.text.offsets import covering
from toolkit.text.words import Words

from .nesting import by_depth, in_order
from .schemes import WordSpan
from .windows import windows


def word_spans(record: Record, words: Words, report: Report) -> list[WordSpan]:
    """The record's spans, widened to whole words, in order."""
    spans = set()
    widened = False
    for span in record["spans"]:
        first, stop = covering(words, span["start"], span["end"])
        if first < stop:
            widened |= (words.starts[first], words.ends[stop - 1]) != (span["start"], span["end"])
            spans.add((first, stop, span["label"]))
    if widened:
        report.note("a span starts or ends inside a word; it is trained on as the whole word, and scored as given")
    return in_order(spans)


def tagged_examples(
    record: Record, words: Words, labels: Mapping[str, int], levels: int, report: Report
) -> Iterator[tuple[Record, int]]:
    """One for each window of the text, with its length."""
    layers = by_depth(word_spans(record, words, report))
    if len(layers) > levels:
        report.note(f"spans overlap deeper than the model's {count(levels, 'level')}; the outer ones are trained on")
    spans = in_order(chain.from_iterable(layers[:levels]))
    firsts = [first for first, _, _ in spans]
    reached = list(accumulate((stop for _, stop, _ in spans), max))
    for window in windows(record["text"], words):
        nearby = spans[bisect_left(reached, window.start + 1) : bisect_left(firsts, window.stop)]
        clipped = {
            (max(first, window.start) - window.start, min(stop, window.stop) - window.start, labels[label])
            for first, stop, label in nearby
            if stop > window.start
        }
        example = {"words": words.words[window.start : window.stop], "spans": list(map(list, in_order(clipped)))}
        yield example, window.stop - window.start
