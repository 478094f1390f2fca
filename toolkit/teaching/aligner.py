"""Texts as a Hub model's batches, with the tokens of each of our words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tokenizers
import torch
from torch import Tensor

from toolkit.data.batching import by_length
from toolkit.text.padding import length_mask
from toolkit.text.words import Words


@dataclass
class Windows:
    """A batch of the teacher's input. For each word: its row among all words, and its tokens in the flattened batch."""

    ids: Tensor
    mask: Tensor
    rows: Tensor
    first_token: Tensor
    token_count: Tensor


@dataclass
class _Window:
    ids: list[int]
    first_row: int
    first_token: np.ndarray
    token_count: np.ndarray


class Aligner:
    """Turns texts into the teacher's batches. It holds no model, so that worker processes can have a copy."""

    def __init__(self, tokenizer: tokenizers.Tokenizer, window: int, batch_tokens: int) -> None:
        self._tokenizer = tokenizer
        self._window = window
        self._batch_tokens = batch_tokens

    def batches(self, texts: Sequence[str], words: Sequence[Words]) -> list[Windows]:
        self._tokenizer.encode_special_tokens = True  # text that spells a special token stays text; a copy forgets this
        windows: list[_Window] = []
        row = 0
        for text, own, encoding in zip(texts, words, self._tokenizer.encode_batch(texts), strict=True):
            windows += self._windows(text, encoding, np.array(own.starts), np.array(own.ends), row)
            row += len(own.words)
        lengths = [len(window.ids) for window in windows]
        batches = by_length(lengths, self._batch_tokens, rows=self._batch_tokens)
        return [_stacked([windows[number] for number in batch]) for batch in batches]

    def _windows(self, text: str, encoding: Any, starts: np.ndarray, ends: np.ndarray, row: int) -> Iterator[_Window]:
        """A text that is longer than the teacher's window is read in halves."""
        if len(encoding) > self._window and len(starts) > 1:
            half = len(starts) // 2
            for first, stop in ((0, half), (half, len(starts))):
                shift = starts[first]
                part = text[shift : ends[stop - 1]]
                own_starts = starts[first:stop] - shift
                own_ends = ends[first:stop] - shift
                yield from self._windows(part, self._tokenizer.encode(part), own_starts, own_ends, row + first)
            return
        ids = encoding.ids[: self._window] or [0]  # one word may still be too long, or have no token at all
        (positions,) = np.nonzero(np.array(encoding.special_tokens_mask[: self._window]) == 0)
        if not len(positions):
            yield _Window(ids, row, np.zeros_like(starts), np.ones_like(starts))
            return
        offsets = np.array(encoding.offsets)[positions]
        # A word has the tokens that overlap it or, if the teacher drops its characters, the next one.
        first_token = np.searchsorted(offsets[:, 1], starts, "right").clip(max=len(positions) - 1)
        stop_token = np.searchsorted(offsets[:, 0], ends, "left")
        yield _Window(ids, row, positions[first_token], (stop_token - first_token).clip(min=1))


def _stacked(windows: list[_Window]) -> Windows:
    mask = length_mask([len(window.ids) for window in windows])
    ids = np.zeros(mask.shape, np.int64)
    ids[mask] = np.concatenate([window.ids for window in windows])
    rows = [window.first_row + np.arange(len(window.first_token)) for window in windows]
    first_token = [number * mask.shape[1] + window.first_token for number, window in enumerate(windows)]
    token_count = [window.token_count for window in windows]
    by_word = (torch.from_numpy(np.concatenate(part)) for part in (rows, first_token, token_count))
    return Windows(torch.from_numpy(ids), torch.from_numpy(mask), *by_word)
