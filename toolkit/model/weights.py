"""Torch weights in a model folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import torch as safetensors
from torch import Tensor, nn

from toolkit.io.rows import Scores
from toolkit.io.writing import json_bytes
from toolkit.model.card import model_card
from toolkit.model.folder import WEIGHTS, tokenizer_files, write_model
from toolkit.text.tokenizer import Arrays, Tokenizer


def distinct_weights(module: nn.Module) -> dict[str, Tensor]:
    """The state, with a weight that two parts share under its first name only."""
    first_names = {id(weight): name for name, weight in reversed(module.state_dict(keep_vars=True).items())}
    return {name: w for name, w in module.state_dict(keep_vars=True).items() if first_names[id(w)] == name}


def copy_weights(module: nn.Module, stored: Arrays, prefix: str = "") -> None:
    with torch.no_grad():
        for name, weight in distinct_weights(module).items():
            if stored[prefix + name].shape != weight.shape:
                raise ValueError(f"{name} doesn't fit config.json and tokenizer.json")
            weight.copy_(torch.tensor(stored[prefix + name]))


def save_model(
    folder: Path,
    config: Mapping[str, Any],
    tokenizer: Tokenizer,
    weights: Mapping[str, Tensor],
    metrics: Mapping[str, Scores],
    overwrite: bool,
    extra_files: Mapping[str, bytes] | None = None,
) -> None:
    stored = {name: weight.detach().cpu().contiguous() for name, weight in weights.items()}
    files = tokenizer_files(tokenizer) | {
        WEIGHTS: safetensors.save(stored),
        "metrics.json": json_bytes(metrics),
        "README.md": model_card(config, metrics).encode("utf-8", "backslashreplace"),
    }
    write_model(folder, config, files | dict(extra_files or {}), overwrite)
