"""A Hub encoder's state for each of our words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tokenizers
import torch
from torch import Tensor

from toolkit.data.batching import by_length
from toolkit.errors import UserError
from toolkit.text.padding import length_mask
from toolkit.text.words import Words
from toolkit.training.hub_models import hub_config, hub_model, hub_tokenizer, teacher_dtype, window_of

_BATCH_TOKENS = {"cpu": 2048, "cuda": 65536}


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


def chosen_layers(name: str, asked: Sequence[int]) -> list[int]:
    """Middle layers hold the most about names and syntax, and the last ones are bent to the teacher's own task."""
    depth = int(hub_config(name).num_hidden_layers)
    if any(not 0 <= layer <= depth for layer in asked):
        raise UserError(f"--pretraining.layers must be from 0 to {depth}, which is the depth of {name}.")
    return sorted(set(asked or (max(round(depth * share), 1) for share in (1 / 2, 2 / 3, 5 / 6))))


class Teacher:
    def __init__(self, name: str, layers: Sequence[int], device: torch.device) -> None:
        self._layers = layers
        self.device = device
        config = hub_config(name)
        if not config.is_encoder_decoder:
            config.num_hidden_layers = max(*layers, 1)  # the layers above would be computed for nothing
        model = hub_model(name, "AutoModel", config=config, dtype=teacher_dtype(device))
        self._model = (model.get_encoder() if config.is_encoder_decoder else model).to(device).eval()
        tokenizer = hub_tokenizer(name)
        batch_tokens = _BATCH_TOKENS.get(device.type, _BATCH_TOKENS["cpu"])
        self.aligner = Aligner(tokenizer.backend_tokenizer, window_of(tokenizer, config), batch_tokens)

    @torch.inference_mode()
    def states(self, batches: Sequence[Windows]) -> Tensor:
        """(words, layers x width): the mean over each word's tokens, with the layers side by side."""
        rows = []
        states = []
        for batch in batches:
            ids = batch.ids.to(self.device)
            mask = batch.mask.to(self.device, torch.long)
            hidden = self._model(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states
            of_tokens = torch.cat([hidden[layer] for layer in self._layers], -1).flatten(0, 1)

            counts = batch.token_count
            bag_starts = counts.cumsum(0) - counts
            tokens = torch.arange(int(counts.sum())) + (batch.first_token - bag_starts).repeat_interleave(counts)
            bags = (tokens.to(self.device), of_tokens, bag_starts.to(self.device))
            states.append(torch.nn.functional.embedding_bag(*bags, mode="mean"))
            rows.append(batch.rows)
        return torch.cat(states)[torch.cat(rows).argsort().to(self.device)].float()
