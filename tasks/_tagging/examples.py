"""A tagger's training examples, and the changes to them that keep it from memorizing.

An example is `{"words": [...], "spans": [[first, stop, label's index], ...]}`.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from toolkit.console import count
from toolkit.io.rows import Record, Report
from toolkit.text.offsets import covering
from toolkit.text.padding import rounded_up
from toolkit.text.words import Words

from .nesting import by_depth, in_order
from .schemes import WordSpan
from .windows import windows

_SHORTEST_BLENDED = 5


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


def _title_case(word: str) -> str:
    return word[0].upper() + word[1:]


_CASES = (str.upper, str.lower, _title_case)


class _Mention(NamedTuple):
    """An outermost span with all that overlap it. `spans` count from `first`, its place in the example."""

    first: int
    words: list[str]
    spans: list[list[int]]

    @property
    def label(self) -> int:
        return self.spans[0][2]


def _mentions(example: Record) -> list[_Mention]:
    mentions: list[_Mention] = []
    reached = 0
    for first, stop, label in example["spans"]:
        if first >= reached:
            mentions.append(_Mention(first, [], []))
        mention = mentions[-1]
        reached = max(reached, stop)
        mention.words[:] = example["words"][mention.first : reached]
        mention.spans.append([first - mention.first, stop - mention.first, label])
    return mentions


def swap_spans(examples: list[Record], share: float, random: np.random.Generator) -> list[Record]:
    """Mention replacement (Dai and Adel 2020): a share of the spans get the words of another with the same label."""
    # A teacher's doubts are tied to the places of words, so an example that has some stays as it is.
    mentions = [[] if "candidates" in example else _mentions(example) for example in examples]
    by_label: dict[int, list[_Mention]] = {}
    for own in mentions:
        for mention in own:
            by_label.setdefault(mention.label, []).append(mention)
    longest = rounded_up(max(len(example["words"]) for example in examples))

    swapped = []
    for example, own in zip(examples, mentions, strict=True):
        words: list[str] = []
        spans = []
        position = 0
        room = longest - len(example["words"])  # a longer row would pad all the others
        for mention in own:
            chosen = mention
            if (draw := random.random()) < share:
                others = by_label[mention.label]
                other = others[int(draw / share * len(others))]
                growth = len(other.words) - len(mention.words)
                if growth <= room:
                    chosen = other
                    room -= growth
            words += example["words"][position : mention.first]
            spans += [[len(words) + first, len(words) + stop, label] for first, stop, label in chosen.spans]
            words += chosen.words
            position = mention.first + len(mention.words)
        swapped.append(example | {"words": words + example["words"][position:], "spans": spans} if own else example)
    return swapped


def blend_names(examples: list[Record], share: float, random: np.random.Generator) -> list[Record]:
    """Coin names that are new, as they will be in use: the start of a span's word, and the end of one like it."""
    names: dict[int, list[str]] = {}
    for example in examples:
        for first, stop, label in example["spans"]:
            names.setdefault(label, []).extend(filter(_is_name, example["words"][first:stop]))

    blended = []
    for example in examples:
        words = list(example["words"])
        for first, stop, label in example["spans"]:
            places = [place for place in range(first, stop) if _is_name(example["words"][place])]
            if places and random.random() < share:
                place = places[random.integers(len(places))]
                other = names[label][random.integers(len(names[label]))]
                words[place] = words[place][: random.integers(2, 5)] + other[len(other) // 2 :]
        blended.append(example | {"words": words})
    return blended


def _is_name(word: str) -> bool:
    return len(word) >= _SHORTEST_BLENDED and word.istitle()


def recase(examples: list[Record], share: float, random: np.random.Generator) -> list[Record]:
    """A share of the examples in lower case, as in a chat, or in capitals or Title Case, as in a headline."""
    recased = []
    for example, draw in zip(examples, random.random(len(examples)), strict=True):
        change = _CASES[int(draw / share * len(_CASES)) % len(_CASES)]
        recased.append(example | {"words": list(map(change, example["words"]))} if draw < share else example)
    return recased
