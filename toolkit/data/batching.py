"""Batches by token count, from rows of similar length."""

from collections.abc import Iterator, Sequence

import numpy as np

from toolkit.text.padding import rounded_up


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

    def __init__(self, lengths: np.ndarray, tokens: int, seed: int, rows: int = 512) -> None:
        self._lengths = rounded_up(lengths)
        self._seed = seed
        self._ends = np.cumsum([len(batch) for batch in by_length(self._lengths, tokens, rows)])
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
            self._epoch = epoch
            self._batches = [batches[index] for index in random.permutation(len(batches))]
        return self._batches[position]
