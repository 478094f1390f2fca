"""What a task's defaults depend on, and the defaults that all tasks share."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from toolkit.config.settings import merge


@dataclass(frozen=True)
class Workload:
    """The training data's size, and the situation that a head is trained in."""

    records: int
    words: int
    validation_records: int = 0
    is_sample: bool = False
    is_self_trained: bool = False
    has_vectors: bool = False
    #: Whether the backbone comes from `pretrain`, stays as it is, and is trained by other heads too.
    is_pretrained: bool = False
    is_frozen: bool = False
    is_shared: bool = False
    #: Whether `--minutes` ends the run.
    is_timed: bool = False


@dataclass(frozen=True)
class Validation:
    """How a task is validated during training, where speed counts."""

    #: The most records to predict each time, and the cost of one against training on it.
    records: int = 4000
    cost: float = 0.7
    #: Options of `predict`.
    options: dict[str, Any] = field(default_factory=dict)


def situational_defaults(workload: Workload) -> dict[str, Any]:
    layers: list[dict[str, Any]] = []
    if workload.is_pretrained:
        # The heads' learning rate would make it forget. So would Muon, which moves a matrix in all directions alike.
        layers.append({"training": {"backbone_rate": 0.15, "optimizer": "muon-heads"}})
    if workload.is_self_trained:
        # Noise keeps a student from merely copying its teacher (Xie et al. 2020).
        layers.append({"backbone": {"dropout": 0.3}})
    if workload.is_sample:
        layers.append({"epochs": 15})
    return merge(*layers)


def epochs_for(words: int, budget: int, least: int, most: int) -> int:
    """Enough epochs to read `budget` words, within bounds."""
    return int(np.clip(round(budget / max(words, 1)), least, most))


def batch_for(words: int, most: int) -> int:
    """Small data needs small batches to get enough steps."""
    return int(np.clip(round(most * (words / 400_000) ** 0.5, -1), most // 8, most))
