"""Keeps a search out of loops: an output may repeat itself only as much as its source does.

The rules bar the first piece of a repeat where they can, so that no word is cut. Inside a word, a phrase may come once
more.
"""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

#: So many pieces, and the start of the word after them, are a phrase.
PHRASE_PIECES = 3
_NO_BOUND = 10_000
_RUN = re.compile(r"(.{1,20}?)\1+", re.DOTALL)


class Bounds(NamedTuple):
    """For each input: the pieces of its source, and how often its output may repeat something."""

    source_lengths: np.ndarray
    #: Any run of pieces, back to back.
    in_a_row: np.ndarray
    #: A phrase, and the first piece of a word, anywhere.
    phrase_times: np.ndarray
    word_times: np.ndarray

    @classmethod
    def of(cls, sources: list[list[int]]) -> "Bounds":
        """An image is an empty source."""
        rows = [(len(pieces), *_repeats(pieces)) for pieces in sources]
        return cls(*np.array(rows, np.int64).reshape(-1, 4).T)

    def take(self, index: np.ndarray | slice) -> "Bounds":
        return Bounds(*(array[index] for array in self))


def _repeats(pieces: list[int]) -> tuple[int, int, int]:
    if not pieces:
        return 2, 2, _NO_BOUND
    # A longer sentence has more need of articles and the like, which its source's language may lack.
    spare_words = 1 + len(pieces) // 4
    if len(set(pieces)) == len(pieces):
        return 2, 1, 1 + spare_words
    runs = (len(run[0]) // len(run[1]) for run in _RUN.finditer("".join(map(chr, pieces))))
    phrase_times = max(Counter(pairwise(pieces)).values())
    return 1 + max(runs, default=1), phrase_times, max(Counter(pieces).values()) + spare_words


def grown_echoes(echoes: np.ndarray, written: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """An echo is how many of a hypothesis's last pieces also stand right before one of its places.

    `echoes` and `written` are (S, K, L), and `pieces` (S, K) come next. The result is (S, K, L + 1).
    """
    longer = np.where(written == pieces[..., None], echoes + 1, 0)
    return np.concatenate([np.zeros((*pieces.shape, 1), echoes.dtype), longer], 2)


def loops(
    written: np.ndarray,
    echoes: np.ndarray,
    candidates: np.ndarray,
    begins_word: np.ndarray,
    is_spaced: np.ndarray,
    bounds: Bounds,
) -> np.ndarray:
    """(S, K, C): whether a candidate would begin one repeat too many."""
    again = candidates[..., None] == written[:, :, None]  # (S, K, C, L)
    periods = np.arange(written.shape[2], 0, -1)
    copies = 1 + echoes // periods  # of what follows each place, in a row up to the end
    one_too_many = (again & (copies >= bounds.in_a_row[:, None, None])[:, :, None]).any(3)
    phrases = (again & (echoes >= PHRASE_PIECES)[:, :, None]).sum(3)
    one_too_many |= phrases >= bounds.phrase_times[:, None, None] + ~begins_word
    return np.asarray(one_too_many | (is_spaced & (again.sum(3) >= bounds.word_times[:, None, None])))
