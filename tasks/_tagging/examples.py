"""Training examples of a tagger: `{"words": [...], "spans": [[first, stop, label's index], ...]}`."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping

from toolkit.data.rows import Record, Report
from toolkit.text.offsets import covering
from toolkit.text.words import Words

from .schemes import WordSpan
from .windows import windows


def word_spans(record: Record, words: Words, report: Report) -> list[WordSpan]:
    """The spans that tags can express: widened to whole words, and of overlapping ones the longest."""
    taken, kept, widened = bytearray(len(words.words)), [], False
    for span in sorted(record["spans"], key=lambda span: span["start"] - span["end"]):
        first, stop = covering(words, span["start"], span["end"])
        if first < stop:
            widened |= (words.starts[first], words.ends[stop - 1]) != (span["start"], span["end"])
            if not any(taken[first:stop]):
                taken[first:stop] = b"\1" * (stop - first)
                kept.append((first, stop, span["label"]))
    if widened:
        report.note("a span starts or ends inside a word; it is trained on as the whole word, and scored as given")
    return sorted(kept)


def tagged_examples(
    record: Record, words: Words, labels: Mapping[str, int], report: Report
) -> Iterator[tuple[Record, int]]:
    spans = word_spans(record, words, report)
    firsts, stops = [span[0] for span in spans], [span[1] for span in spans]
    for start, stop, _, _ in windows(record["text"], words):
        inside = spans[bisect_left(stops, start + 1) : bisect_left(firsts, stop)]
        own = [[max(first, start) - start, min(last, stop) - start, labels[label]] for first, last, label in inside]
        yield {"words": words.words[start:stop], "spans": own}, stop - start
