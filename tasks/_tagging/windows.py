"""A long text is read in windows, in training and in prediction alike."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from toolkit.text.segmentation import unwrapped_lines
from toolkit.text.sentences import split_sentences
from toolkit.text.words import Words

# In words: the longest window, the size that sentences are gathered to, and the context on each side of an overlap.
WHOLE = 128
TARGET = 48
MARGIN = 24


class Window(NamedTuple):
    """The words from `start` to `stop` are read. Spans that begin from `own_start` to `own_stop` are this window's."""

    start: int
    stop: int
    own_start: int
    own_stop: int


def has_line_break(text: str) -> bool:
    return "\n" in text or "\r" in text


def windows(text: str, words: Words) -> Iterator[Window]:
    """Cuts fall where a line ends and doesn't just wrap, and between sentences. A long sentence's windows overlap."""
    total = len(words.words)
    if total <= WHOLE and not has_line_break(text):
        if total:
            yield Window(0, total, 0, total)
        return
    line_starts = {bisect_left(words.starts, start) for start, _ in unwrapped_lines(text)} | {total}
    flowing = text.replace("\r", " ").replace("\n", " ") if total > WHOLE else ""
    sentences = {bisect_left(words.starts, start) for start, _ in split_sentences(flowing)}
    start = previous = 0
    for cut in sorted(line_starts | sentences):
        if cut - start > TARGET and previous > start:
            yield from _overlapping(start, previous)
            start = previous
        if cut in line_starts:
            yield from _overlapping(start, cut)
            start = cut
        previous = cut


def cuts_of(text: str, may_be_long: bool) -> list[tuple[int, bool]]:
    """For the native engine, which makes the same windows: each offset that may be a cut, and whether a line begins."""
    flowing = text.replace("\r", " ").replace("\n", " ") if may_be_long else ""
    cuts = dict.fromkeys((0, *(start for start, _ in split_sentences(flowing))), False)
    return sorted((cuts | dict.fromkeys((start for start, _ in unwrapped_lines(text)), True)).items())


def _overlapping(start: int, stop: int) -> Iterator[Window]:
    stride = WHOLE if stop - start <= WHOLE else WHOLE - 2 * MARGIN
    for own in range(start, stop, stride):
        yield Window(max(start, own - MARGIN), min(stop, own + stride + MARGIN), own, min(stop, own + stride))
