"""What the model needs to know of each word type, worked out once and kept in a bounded cache."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from threading import Lock
from typing import NamedTuple

import numpy as np
import tokenizers

from toolkit.text.features import AFFIX_FEATURES, SHAPE_FEATURES, word_features
from toolkit.text.vectors import Vectors, pieces_of_words
from toolkit.text.words import takes_space

SPECIALS = ["<pad>", "<start>", "<end>", "<join>"]
PAD, START, END, JOIN = range(4)
# A position's row of ids: its pieces, then its word's features.
PIECE_SLOTS = 6
SHAPES = slice(PIECE_SLOTS, PIECE_SLOTS + SHAPE_FEATURES)
SLOTS = SHAPES.stop + AFFIX_FEATURES
AFFIXES = slice(SHAPES.stop, SLOTS)
CAPACITY = 50_000


class Entries(NamedTuple):
    """Tables by word type, and the row of each word that was looked up. Row 0 is all zeros, for padding."""

    rows: np.ndarray
    ids: np.ndarray
    vectors: np.ndarray


def spelled(word: str) -> str:
    """A word as the BPE sees it: with its usual space, whatever stood before it in the text."""
    return " " + word if takes_space(word) else word


class Lexicon:
    """The empty word stands for the JOIN piece."""

    def __init__(self, bpe: tokenizers.Tokenizer, vectors: Sequence[Vectors]) -> None:
        self._bpe = bpe
        self._sources = vectors
        self._lock = Lock()
        self._clear(CAPACITY)

    def lookup(self, words: Sequence[str]) -> Entries:
        with self._lock:
            self._admit(words)
            return Entries(
                np.fromiter(map(self._rows.__getitem__, words), np.int64, len(words)), self._ids, self._vectors
            )

    def pieces(self, words: Sequence[str]) -> list[list[int]]:
        with self._lock:
            self._admit(words)
            return list(map(self._pieces.__getitem__, words))

    def _admit(self, words: Sequence[str]) -> None:
        if new := set(words).difference(self._rows):
            if len(self._rows) + len(new) >= len(self._ids):
                new = set(words)
                self._clear(max(CAPACITY, len(new) + 1))
            self._add(list(new))

    def _clear(self, capacity: int) -> None:
        self._rows: dict[str, int] = {}
        self._pieces: dict[str, list[int]] = {}
        self._ids = np.zeros((capacity, SLOTS), np.int32)
        self._vectors = np.zeros((capacity, sum(source.width for source in self._sources)), np.float16)

    def _add(self, words: list[str]) -> None:
        rows = range(1 + len(self._rows), 1 + len(self._rows) + len(words))
        joined, sizes = (part.tolist() for part in pieces_of_words(self._bpe, [spelled(word) for word in words]))
        pieces = [joined[start:stop] or [JOIN] for start, stop in pairwise(accumulate(sizes, initial=0))]
        # How rare a word is shows in its count of pieces, and a pretrained tokenizer has seen more text than ours.
        counts = list(map(len, pieces))
        if self._sources:
            found = [source.lookup(words) for source in self._sources]
            self._vectors[rows.start : rows.stop] = np.hstack([vectors for vectors, _ in found])
            counts = found[0][1]
        self._ids[rows.start : rows.stop] = [
            (*_slots(own), *word_features(word, count)) for word, own, count in zip(words, pieces, counts, strict=True)
        ]
        self._pieces.update(zip(words, pieces, strict=True))
        self._rows.update(zip(words, rows, strict=True))


def _slots(pieces: list[int]) -> list[int]:
    """A long word is summed up by its first and last pieces."""
    half = PIECE_SLOTS // 2
    return (
        pieces + [PAD] * (PIECE_SLOTS - len(pieces)) if len(pieces) <= PIECE_SLOTS else pieces[:half] + pieces[-half:]
    )
