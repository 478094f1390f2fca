"""Batches by token count, from rows of similar length."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np


def rounded_up(length: Any) -> Any:
    """To one of eight lengths per doubling. For a number or an array of them.

    On a CPU, each new shape of a bfloat16 product is compiled, at more than its own cost. So training uses few shapes.
    """
    step = 2 ** np.maximum(np.frexp(length)[1] - 4, 0)
    return -(-length // step) * step


def length_mask(lengths: Sequence[int], rounded: bool = False) -> np.ndarray:
    """(B, T), true at real positions. T is at least 1, so that a batch of empty texts still has a shape."""
    longest = max(1, max(lengths, default=1))
    return np.arange(rounded_up(longest) if rounded else longest) < np.array(lengths, np.int64)[:, None]


def pad(rows: Sequence[Sequence[int]], rounded: bool = False) -> np.ndarray:
    mask = length_mask([len(row) for row in rows], rounded)
    padded = np.zeros(mask.shape, np.int64)
    padded[mask] = [value for row in rows for value in row]
    return padded


def by_length(lengths: Sequence[int] | np.ndarray, tokens: int, rows: int = 512) -> Iterator[np.ndarray]:
    """Indices in batches, longest first, each with at most `tokens` positions, padding included."""
    order = np.argsort(-np.asarray(lengths, np.int64), kind="stable")
    start = 0
    while start < len(order):
        size = min(rows, max(1, tokens // max(1, int(lengths[order[start]]))))
        yield order[start : start + size]
        start += size


class BatchPlan:
    """An endless, shuffled sequence of training batches. Batch `n` depends on nothing but the seed and `n`."""

    def __init__(self, lengths: np.ndarray, tokens: int, seed: int) -> None:
        self._lengths, self._seed = rounded_up(lengths), seed
        self._ends = np.cumsum([len(batch) for batch in by_length(self._lengths, tokens)])
        self._epoch = -1
        self._batches: list[np.ndarray] = []

    def __len__(self) -> int:
        """Batches in an epoch."""
        return len(self._ends)

    def batch(self, number: int) -> np.ndarray:
        epoch, position = divmod(number, len(self))
        if epoch != self._epoch:
            random = np.random.default_rng([self._seed, epoch])
            order = np.argsort(random.random(len(self._lengths)) - self._lengths)
            batches = np.split(order, self._ends[:-1])
            self._epoch, self._batches = epoch, [batches[index] for index in random.permutation(len(batches))]
        return self._batches[position]
