"""The settings that suit a task's data, where the user chose none."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Workload:
    """What defaults depend on. `state` is the task's, after it has seen the training records."""

    records: int
    words: int
    has_vectors: bool
    state: Any


class Defaults:
    """Each method gives settings in the shape of a config file."""

    #: Most validation records to predict at each validation, and the cost of one, against training on it.
    validation_records = 4000
    validation_cost = 0.7
    #: The set that `benchmark --suite public` uses.
    public_set: str | None = None
    #: Whether that suite gives it pretrained vectors.
    likes_vectors = True

    def for_data(self, data: Workload) -> dict[str, Any]:
        return {
            "epochs": epochs_for(data.words, 3_000_000, 4, 40),
            "training": {"batch_tokens": batch_for(data.words, 2000)},
        }

    def suits_shipped_backbone(self, data: Workload) -> bool:
        """Whether `--init auto` may start from one. benchmarks/auto_init.py measures where that wins."""
        return False

    def for_pretrained_backbone(self, data: Workload) -> dict[str, Any]:
        """What changes with a backbone from `pretrain`.

        The heads' learning rate would make it forget. So would Muon, which moves a matrix in all directions alike.
        """
        return {"training": {"backbone_rate": 0.15, "optimizer": "muon-heads"}}

    def for_sample(self) -> dict[str, Any]:
        """What changes for the built-in sample, which must train offline in well under a minute."""
        return {"epochs": 15}

    def for_frozen_backbone(self, is_pretrained: bool) -> dict[str, Any]:
        return {}

    def for_shared_backbone(self) -> dict[str, Any]:
        """What changes when other heads train the same backbone."""
        return {}

    def for_validation(self) -> dict[str, Any]:
        """Options of `predict` during training, where speed counts."""
        return {}


def epochs_for(words: int, budget: int, least: int, most: int) -> int:
    """Enough epochs to read `budget` words, within bounds."""
    return int(np.clip(round(budget / max(words, 1)), least, most))


def batch_for(words: int, most: int) -> int:
    """Small data needs small batches to get enough steps."""
    return int(np.clip(round(most * (words / 400_000) ** 0.5, -1), most // 8, most))
