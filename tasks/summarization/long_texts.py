"""A text that is too long to read at once: its parts, and the sentences of all of it that matter most."""

from collections import Counter
from collections.abc import Callable
from math import ceil, log
from typing import NamedTuple

import numpy as np

from toolkit.text.segmentation import segment_sentences
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.words import scored_words

from .._generation.task import plain_units

# A line of up to so many words stays whole, as a turn of a dialogue should.
_SHORT_LINE = 40


class Sentence(NamedTuple):
    """`pieces` counts the line break after it."""

    units: list[str]
    pieces: int
    line: int


def sentences_of(text: str, tokenizer: Tokenizer, fit_source: Callable[[list[str]], list[str]]) -> list[Sentence]:
    """One that is too long by itself comes in parts. `fit_source` gives as many units as are read at once."""
    sentences = []
    for number, line in enumerate(text.split("\n")):
        is_short = len(scored_words(line)) <= _SHORT_LINE
        for start, end in [(0, len(line))] if is_short else segment_sentences(line):
            units = plain_units(line[start:end])
            first = 0
            while first < len(units):
                part = fit_source(units[first : first + 5000])
                sentences.append(Sentence(part, len(tokenizer.encode_units(part)) + 1, number))
                first += len(part)
    return sentences


def _joined(sentences: list[Sentence]) -> list[str]:
    units: list[str] = []
    for index, sentence in enumerate(sentences):
        if index and sentence.line != sentences[index - 1].line:
            units.append("\n")
        units += sentence.units
    return units


def in_parts(sentences: list[Sentence], most_pieces: int) -> list[list[str]]:
    """Of about equal length, so that the last is no stub."""
    total = sum(sentence.pieces for sentence in sentences)
    wanted = total / ceil(total / most_pieces)
    parts: list[list[Sentence]] = [[]]
    size = 0
    for sentence in sentences:
        if size and (size >= wanted or size + sentence.pieces > most_pieces):
            parts.append([])
            size = 0
        parts[-1].append(sentence)
        size += sentence.pieces
    return list(map(_joined, parts))


def most_like(sentences: list[Sentence], summaries: list[str], most_pieces: int) -> list[str]:
    """The first sentences, and those with most of the summaries' words for their length, in the text's order."""
    bags = [set(scored_words(" ".join(sentence.units))) for sentence in sentences]
    spread = Counter(word for bag in bags for word in bag)
    wanted = Counter(word for summary in summaries for word in set(scored_words(summary)))
    weights = {
        word: log(1 + times) * log(1 + len(bags) / spread[word]) for word, times in wanted.items() if spread[word]
    }
    gains = np.array([sum(weights.get(word, 0) for word in sorted(bag)) for bag in bags])
    pieces = np.array([sentence.pieces for sentence in sentences])
    # A text's start says the most. The less of the text has to go, the more of its start is sure to stay.
    gains = np.where(pieces.cumsum() <= most_pieces * most_pieces / pieces.sum(), np.inf, gains)
    chosen: list[int] = []
    room = most_pieces + 1
    for index in np.argsort(-gains / np.sqrt(pieces), kind="stable"):
        if pieces[index] <= room or not chosen:
            chosen.append(index)
            room -= pieces[index]
    return _joined([sentences[index] for index in sorted(chosen)])
