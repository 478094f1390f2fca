"""The best answer spans, from scores of starts and ends."""

import numpy as np


def best_spans(starts: np.ndarray, ends: np.ndarray, longest: int, count: int) -> tuple[np.ndarray, ...]:
    """Of (B, T) log-probabilities: the first word, last word and score of the `count` best spans, each (B, count)."""
    padded = np.pad(ends, ((0, 0), (0, longest - 1)), constant_values=-np.inf)
    ends_by_width = np.lib.stride_tricks.sliding_window_view(padded, longest, 1)  # (B, T, longest)
    scores = (starts[..., None] + ends_by_width).reshape(len(starts), -1)  # (B, T * longest)
    best = scores.argmax(1)[:, None] if count == 1 else np.argsort(-scores, 1, kind="stable")[:, :count]
    firsts, widths = np.divmod(best, longest)
    return firsts, firsts + widths, np.take_along_axis(scores, best, 1)
