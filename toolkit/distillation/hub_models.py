"""Transformers from the Hub, with their tokens aligned to our words. A repository's own code is never run."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import tokenizers
import torch
from torch import Tensor

from toolkit.data.batching import by_length
from toolkit.errors import UserError
from toolkit.io.hub import model_file
from toolkit.nn.hardware import has_bf16
from toolkit.text.padding import length_mask
from toolkit.text.words import Words

_LONGEST_WINDOW = 512
# Settings with an entry for each layer.
_BY_LAYER = ("attention_window", "layer_types")
_TOKENIZER_PACKAGES = ("sentencepiece", "sacremoses")
_INSTALL = 'In the toolkit\'s folder, run: pip install ".[teachers]"'
_REMEDY = "--teacher takes a Hub model's id, such as FacebookAI/roberta-base, or a folder in that layout."


def _transformers() -> Any:
    try:
        import transformers
    except ImportError:
        raise UserError(f"A teacher needs the `teachers` extra. {_INSTALL}") from None
    return transformers


@contextmanager
def _loading(name: str, remedy: str = _REMEDY) -> Iterator[Any]:
    """Without the library's reports on weights that we leave out on purpose."""
    transformers = _transformers()
    settings = transformers.utils.logging
    level = settings.get_verbosity()
    had_bars = settings.is_progress_bar_enabled()
    settings.set_verbosity(logging.ERROR)
    settings.disable_progress_bar()
    try:
        yield transformers
    except (OSError, ValueError, KeyError, ImportError) as error:
        if "trust_remote_code" in str(error):
            raise UserError(f"{name} needs its repository's own code, which is never run. Choose another.") from None
        raise UserError(f"Can't load the teacher {name} ({' '.join(str(error).split())[:200]}). {remedy}") from None
    finally:
        settings.set_verbosity(level)
        if had_bars:
            settings.enable_progress_bar()


def hub_config(name: str) -> Any:
    _transformers()
    model_file(name, "config.json", _REMEDY)  # its errors tell a gated, a missing and an unreachable model apart
    with _loading(name) as transformers:
        return transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)


def hub_model(name: str, auto_class: str, is_trained: bool = False, **options: Any) -> Any:
    """`is_trained` says that it will teach as it is. A given `config` may ask for only the first layers."""
    if config := options.get("config"):
        for setting in _BY_LAYER:
            if isinstance(vars(config).get(setting), list):
                setattr(config, setting, getattr(config, setting)[: config.num_hidden_layers])
    with _loading(name) as transformers:
        load = getattr(transformers, auto_class).from_pretrained
        model, report = load(name, trust_remote_code=False, output_loading_info=True, **options)
    if is_trained and report["missing_keys"]:
        raise UserError(
            f"{name} lacks weights that {type(model).__name__} needs, such as {min(report['missing_keys'])}, so its "
            "labels would be random. Choose another, or add --teaching.fine-tune."
        )
    return model.float() if model.config.model_type == "xlnet" else model  # its attention fails in bfloat16 weights


def hub_image_processor(name: str) -> Any:
    with _loading(name) as transformers:
        return transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)


def hub_tokenizer(name: str, needs_offsets: bool = True) -> Any:
    """One that neither pads nor cuts."""
    # The library's own errors don't name these, or name another.
    lacked = " or ".join(package for package in _TOKENIZER_PACKAGES if not find_spec(package))
    with _loading(name, f"Its tokenizer may need {lacked}. {_INSTALL}" if lacked else _REMEDY) as transformers:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if not needs_offsets:
        return tokenizer
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise UserError(f"The tokenizer of {name} gives no offsets, so it can't be aligned to words. Choose another.")
    tokenizer.backend_tokenizer.no_truncation()
    tokenizer.backend_tokenizer.no_padding()
    return tokenizer


def window_of(tokenizer: Any, config: Any, longest: int = _LONGEST_WINDOW) -> int:
    """The most tokens to give the model at once. RoBERTa's first two positions are never used."""
    positions = getattr(config, "max_position_embeddings", None) or 0
    limits = (tokenizer.model_max_length, positions - 2, longest)
    return int(min(limit for limit in limits if limit > 0))  # XLNet has no limit, and says -1


def teacher_dtype(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if has_bf16(device.type) else torch.float32


def teacher_precision(device: torch.device) -> torch.autocast:
    """For a model whose weights stay in float32, as fine-tuning needs."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bf16(device.type))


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
