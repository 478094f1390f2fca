"""Transformers from the Hub, as teachers. A repository's own code is never run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import torch

from toolkit.data.hub import model_file
from toolkit.errors import UserError
from toolkit.nn.hardware import has_bf16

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
