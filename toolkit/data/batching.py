"""Batches by token count, from rows of similar length."""

from collections.abc import Iterator, Sequence

import numpy as np


def length_mask(lengths: Sequence[int]) -> np.ndarray:
    """(B, T), true at real positions. T is at least 1, so that a batch of empty texts still has a shape."""
    return np.arange(max(1, max(lengths, default=1))) < np.array(lengths, np.int64)[:, None]


def pad(rows: Sequence[Sequence[int]]) -> np.ndarray:
    mask = length_mask([len(row) for row in rows])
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
        self._lengths, self._seed = lengths, seed
        self._ends = np.cumsum([len(batch) for batch in by_length(lengths, tokens)])
        self._epoch = -1
        self._batches: list[np.ndarray] = []

    def __len__(self) -> int:
        """Batches in an epoch."""
        return len(self._ends)

    def batch(self, number: int) -> np.ndarray:
        epoch, position = divmod(number, len(self))
        if epoch != self._epoch:
            random = np.random.default_rng([self._seed, epoch])
            # A little noise on the lengths gives a row new neighbours in each epoch, for little padding.
            order = np.argsort(-self._lengths * random.uniform(0.92, 1.08, len(self._lengths)), kind="stable")
            batches = np.split(order, self._ends[:-1])
            self._epoch, self._batches = epoch, [batches[index] for index in random.permutation(len(batches))]
        return self._batches[position]
