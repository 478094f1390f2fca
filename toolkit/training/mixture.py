"""The batches of one run, from one task or several."""

from collections.abc import Iterator, Sequence
from itertools import count, islice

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
        self._weights = np.array(weights)
        self._size_power = size_power

    def setup(self, stage: str) -> None:
        for part in self.parts:
            part.setup(stage)
        shares = np.array([len(part.plan) ** self._size_power for part in self.parts]) * self._weights
        self._shares = shares / shares.sum()

    def validation_batches(self) -> float:
        """About how many training batches take as long as one validation."""
        total = 0.0
        for part in self.parts:
            defaults = part.task.defaults
            validated = min(len(part.splits.parts["val"]), defaults.validation_records)
            total += defaults.validation_cost * len(part.plan) * validated / len(part.splits.parts["train"])
        return total

    def __iter__(self) -> Iterator[TrainingBatch]:
        assert self.trainer is not None
        rank, ranks = rank_of(self)
        accumulated = self.trainer.accumulate_grad_batches
        for task, turn in islice(turns(self._shares), self.trainer.global_step, None):
            for number in range(turn * accumulated, (turn + 1) * accumulated):  # one step trains one head
                yield self.parts[task].batch(number * ranks + rank)

    def train_dataloader(self) -> "Mixture":
        return self

    def val_dataloader(self) -> Loader:
        return Loader(lambda: (part.shard("val", *rank_of(self)) for part in self.parts), len(self.parts))
