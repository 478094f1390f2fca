"""The batches of one run, from one task or several."""

from collections.abc import Iterator, Sequence
from itertools import count, islice
from math import ceil
from typing import Any

import numpy as np
from pytorch_lightning import LightningDataModule

from toolkit.training.datamodule import Loader, TaskDataModule, TrainingBatch, rank_of


def turns(shares: np.ndarray) -> Iterator[tuple[int, int]]:
    """Whose turn each step is, and how many turns it has had: always the task furthest behind its share."""
    taken = np.zeros(len(shares), np.int64)
    for step in count(1):
        task = int(np.argmax(shares * step - taken))
        yield task, int(taken[task])
        taken[task] += 1


class Mixture(LightningDataModule):
    """An endless stream, which every rank draws in the same order of tasks and which can start at any step."""

    def __init__(self, parts: Sequence[TaskDataModule], weights: Sequence[float], size_power: float) -> None:
        super().__init__()
        self.parts = parts
        shares = np.array([len(part.plan) ** size_power * w for part, w in zip(parts, weights, strict=True)])
        self.shares = shares / shares.sum()

    def epoch_steps(self, ranks: int) -> int:
        return ceil(sum(len(part.plan) for part in self.parts) / ranks)

    def validation_steps(self) -> float:
        """About how many training steps take as long as one validation."""
        return sum(
            part.task.defaults.validation_cost
            * len(part.plan)
            * min(len(part.splits.parts["val"]), part.task.defaults.validation_records)
            / len(part.splits.parts["train"])
            for part in self.parts
        )

    def __iter__(self) -> Iterator[TrainingBatch]:
        rank, ranks = rank_of(self)
        module: Any = self.trainer and self.trainer.lightning_module
        for task, turn in islice(turns(self.shares), module.steps if module else 0, None):
            yield self.parts[task].batch(turn * ranks + rank)

    def train_dataloader(self) -> "Mixture":
        return self

    def val_dataloader(self) -> Loader:
        return Loader(lambda: (part.shard("val", *rank_of(self)) for part in self.parts), len(self.parts))
