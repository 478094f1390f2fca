"""One task's data, for Lightning."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import numpy as np
import torch
from pytorch_lightning import LightningDataModule

from toolkit.config.defaults import Workload
from toolkit.config.groups import DataOptions
from toolkit.config.settings import build, merge
from toolkit.data.batching import BatchPlan
from toolkit.data.rows import Record, Report
from toolkit.data.splits import PLACE, read_splits
from toolkit.data.store import Store
from toolkit.errors import UserError
from toolkit.nn.encoder import Encoder
from toolkit.nn.head import Head, Tensors
from toolkit.registry import DATA_MODULES, head_name, task_name
from toolkit.task import Task
from toolkit.text.tokenizer import Arrays
from toolkit.text.words import split_words
from toolkit.training.in_memory import as_files
from toolkit.training.job import normalize

__all__ = ["TaskDataModule"]

TrainingBatch = tuple[str, Tensors]


@dataclass
class Shard:
    """One rank's part of a head's records to score. No record is in two shards."""

    name: str
    records: list[Record]
    split: str = "val"

    def to(self, *_: Any, **__: Any) -> "Shard":
        """Records stay where they are. Without this, Lightning would walk through them all in search of tensors."""
        return self


class Loader:
    """Batches made on demand. They are cheap to make, so no worker process is needed."""

    def __init__(self, make: Callable[[], Iterator[Any]], length: int) -> None:
        self._make = make
        self._length = length

    def __iter__(self) -> Iterator[Any]:
        return self._make()

    def __len__(self) -> int:
        return self._length


class TaskDataModule(LightningDataModule):
    """`options` are the data options of `fit`, such as `train="a.conll"`.

    The records are read at once, because a tokenizer and a head's labels must come from them before there is a model.
    `setup` makes them into examples for that model.
    """

    task_kind: ClassVar[type[Task]]

    def __init__(
        self,
        task: Task | None = None,
        name: str | None = None,
        seed: int = 0,
        batch_tokens: int | None = None,
        folder: Path | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self.task = task or self.task_kind()
        self.name: str = name or head_name(task_name(type(self.task)))
        self.seed = seed
        self.batch_tokens = batch_tokens
        #: Where `setup` may compute: by default on the Trainer's device.
        self.device: torch.device | None = None
        self._model: tuple[Encoder, Head] | None = None
        self._is_set_up = False
        self._scratch = TemporaryDirectory(prefix="data-", dir=folder, ignore_cleanup_errors=True)
        scratch = Path(self._scratch.name)
        asked = build(DataOptions, normalize(as_files(options, scratch, [])))
        self.splits = read_splits(self.task, asked, seed, scratch)
        self.task.prepare(self.splits.parts["train"])
        if asked.terms is not None:
            self.task.learn_terms(asked.terms, asked.encoding)
        if task is None:
            self.task.configure(self.defaults())

    def texts(self) -> Iterator[str]:
        """The training text, for a tokenizer to learn from."""
        return (text for record in self.splits.parts["train"] for text in self.task.schema.texts(record))

    def defaults(self, has_vectors: bool = False, is_pretrained: bool = False) -> dict[str, Any]:
        """The task's settings for data of this size, and for what the backbone brings along."""
        own = self.task.defaults
        workload = Workload(len(self.splits.parts["train"]), self.words, has_vectors, self.task.state)
        return merge(
            own.for_data(workload),
            own.for_pretrained_backbone(workload) if is_pretrained else {},
            own.for_sample() if self.splits.is_sample else {},
        )

    @cached_property
    def words(self) -> int:
        train = self.splits.parts["train"]
        sample = train.sample(1000)
        found = sum(len(split_words(text).words) for record in sample for text in self.task.schema.texts(record))
        return round(found * len(train) / len(sample))

    def attach(self, backbone: Encoder, head: Head) -> None:
        """Name the model that `setup` makes examples for."""
        self._model = (backbone, head)
        self._is_set_up = False

    def setup(self, stage: str) -> None:
        if self.trainer:
            self.device = self.trainer.strategy.root_device
        if stage != "fit" or self._is_set_up:
            return
        if self._model is None:  # the module came from a checkpoint, with its own labels
            network: Any = self.trainer and self.trainer.lightning_module.network
            self.task = network.tasks[self.name]
            self._model = (network.backbone, network.head(self.name))
        self.make_examples(*self._model)
        self._is_set_up = True

    def make_examples(self, backbone: Encoder, head: Head) -> None:
        self.tokenizer = backbone.tokenizer
        report = Report()

        def examples() -> Iterator[tuple[Record, int]]:
            for record in self.splits.parts["train"]:
                report.place = record[PLACE]
                yield from self.task.examples(record, self.tokenizer, report)

        self._attached = TemporaryDirectory(dir=self._scratch.name, ignore_cleanup_errors=True)
        self.examples = Store(Path(self._attached.name) / "examples.arrow", examples())
        report.warn()
        if not len(self.examples):
            raise UserError(f"Nothing in the data of {self.name} can be trained on. See the warnings above.")
        self.batch_tokens = self.batch_tokens or self.defaults().get("training", {}).get("batch_tokens", 2000)
        self.plan = BatchPlan(self.examples.numbers, self.batch_tokens, self.seed)

    def collate(self, examples: list[Record], random: np.random.Generator) -> Arrays:
        return self.task.collate(examples, self.tokenizer, random)

    def batch(self, number: int) -> TrainingBatch:
        """Depends on nothing but the seed and `number`, which makes sharding even and resuming exact."""
        arrays = self.collate(
            self.examples.take(self.plan.batch(number)), np.random.default_rng([self.seed, number, 1])
        )
        return self.name, {name: torch.from_numpy(array) for name, array in arrays.items()}

    def shard(self, split: str, rank: int, ranks: int) -> Shard:
        store = self.splits.parts[split]
        records = store.sample(self.task.defaults.validation_records) if split == "val" else list(store)
        return Shard(self.name, records[rank::ranks], split)

    def train_dataloader(self) -> Loader:
        self.setup("fit")
        rank, ranks = rank_of(self)
        steps = ceil(len(self.plan) / ranks)

        def epoch() -> Iterator[TrainingBatch]:
            first = steps * (self.trainer.current_epoch if self.trainer else 0)
            for step in range(first, first + steps):
                yield self.batch(step * ranks + rank)

        return Loader(epoch, steps)

    def val_dataloader(self) -> Loader:
        return Loader(lambda: iter([self.shard("val", *rank_of(self))]), 1)

    def test_dataloader(self) -> Loader:
        if "test" not in self.splits.parts:
            raise UserError(f"{self.name} has no test split. Give one with test=FILE or test_fraction.")
        return Loader(lambda: iter([self.shard("test", *rank_of(self))]), 1)

    def predict_dataloader(self) -> Loader:
        """The test split or, without one, the validation split."""
        return self.test_dataloader() if "test" in self.splits.parts else self.val_dataloader()

    def close(self) -> None:
        """Delete the records on disk."""
        self._scratch.cleanup()


def rank_of(data: LightningDataModule) -> tuple[int, int]:
    return (data.trainer.global_rank, data.trainer.world_size) if data.trainer else (0, 1)


def data_module_class(task: Task) -> type[TaskDataModule]:
    """A task's own data module, or that of the built-in task that it derives from."""
    for kind in type(task).__mro__:
        if path := DATA_MODULES.get(task_name(kind)):
            module, _, name = path.partition(":")
            return getattr(import_module(module), name)
    return TaskDataModule
