"""Rows of unequal length as one array."""

from collections.abc import Sequence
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
