"""One task's data for Lightning, and the stream of batches that a run draws from one task or several."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import numpy as np
import torch
from pytorch_lightning import LightningDataModule

from toolkit.config.groups import DataOptions
from toolkit.config.settings import build
from toolkit.data.batching import BatchPlan
from toolkit.data.splits import PLACE, Splits, read_splits, stable_hash
from toolkit.data.store import Store
from toolkit.distillation.labeller import Distillation
from toolkit.errors import UserError
from toolkit.io.label_lists import read_labels
from toolkit.io.rows import SOFT_LABELS, Record, Report
from toolkit.nn.encoder import Encoder
from toolkit.nn.head import Head, Tensors
from toolkit.registry import TASKS, entry_class, head_name, task_name
from toolkit.task import TakesLabels, TakesTerms, Task
from toolkit.text.tokenizer import Arrays
from toolkit.training.options import as_files, normalize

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
    `setup` makes them into examples for that model. `fit` has read them itself, and gives their `splits`.
    """

    task_kind: ClassVar[type[Task]]
    distillation_kind: ClassVar[type[Distillation[Any]]] = Distillation

    def __init__(
        self,
        task: Task | None = None,
        name: str | None = None,
        seed: int = 0,
        batch_tokens: int | None = None,
        *,
        splits: Splits | None = None,
        folder: Path | None = None,
        device: torch.device | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self.task = task or self.task_kind()
        self.name: str = name or head_name(task_name(type(self.task)))
        self.seed = seed
        #: Where `setup` may compute: by default on the Trainer's device.
        self.device = device
        self._model: tuple[Encoder, Head] | None = None
        self._is_set_up = False
        self._scratch = TemporaryDirectory(prefix="data-", dir=folder, ignore_cleanup_errors=True)

        if splits is None:
            scratch = Path(self._scratch.name)
            asked = build(DataOptions, normalize(as_files(options, scratch, [])))
            splits = read_splits(self.task, asked, seed, scratch)
            splits = with_described_labels(self.task, splits, asked, scratch / "described.arrow")
            prepare_task(self.task, splits, asked)
        self.splits = splits
        defaults = self.task.defaults(splits.workload(self.task.schema)) if not (task and batch_tokens) else {}
        if task is None:
            self.task.configure(defaults)
        self.batch_tokens: int = batch_tokens or defaults.get("training", {}).get("batch_tokens", 2000)

    def texts(self) -> Iterator[str]:
        """The training text, for a tokenizer to learn from."""
        return (text for record in self.splits.parts["train"] for text in self.task.schema.texts(record))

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
                times = 1 if SOFT_LABELS in record else self.splits.gold_weight
                for example in self.task.examples(record, self.tokenizer, report):
                    yield from [example] * times

        self._attached = TemporaryDirectory(dir=self._scratch.name, ignore_cleanup_errors=True)
        self.examples = Store(Path(self._attached.name) / "examples.arrow", examples())
        report.warn()
        if not len(self.examples):
            raise UserError(f"Nothing in the data of {self.name} can be trained on. See the warnings above.")
        self.plan = BatchPlan(self.examples.numbers, self.batch_tokens, self.seed)

    def collate(self, examples: list[Record], random: np.random.Generator) -> Arrays:
        return self.task.arrays(examples, self.tokenizer, random)

    def batch(self, number: int) -> TrainingBatch:
        """Depends on nothing but the seed and `number`, which makes sharding even and resuming exact."""
        arrays = self.collate(
            self.examples.take(self.plan.batch(number)), np.random.default_rng([self.seed, number, 1])
        )
        return self.name, {name: torch.from_numpy(array) for name, array in arrays.items()}

    def shard(self, split: str, rank: int, ranks: int) -> Shard:
        store = self.splits.parts[split]
        records = store.sample(self.task.validation.records) if split == "val" else list(store)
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


def with_described_labels(task: Task, splits: Splits, options: DataOptions, file: Path) -> Splits:
    """Each of `--labels` joins the train split as one more example, which is never held out."""
    if options.labels is None or not isinstance(task, TakesLabels):
        return splits
    described = task.described_records(read_labels(options.labels, options.encoding))
    train = splits.parts["train"]
    added = ((record | {PLACE: "--labels"}, 0) for record in described)
    joined = Store(file, chain(zip(train, train.numbers.tolist(), strict=True), added))
    digests = splits.digests | {"--labels": str(stable_hash(repr(described)))}
    return replace(splits, parts=splits.parts | {"train": joined}, digests=digests)


def prepare_task(task: Task, splits: Splits, options: DataOptions) -> None:
    """Let the task learn its state from the training records, and from any `--terms` and `--patterns`."""
    task.prepare(splits.parts["train"])
    if options.terms is not None:
        if not isinstance(task, TakesTerms):
            raise UserError("--terms doesn't apply to this task. Leave it out.")
        task.learn_terms(options.terms, options.encoding)
    if options.patterns is not None:
        if not isinstance(task, TakesTerms):
            raise UserError("--patterns doesn't apply to this task. Leave it out.")
        task.learn_patterns(options.patterns, options.encoding)


def rank_of(data: LightningDataModule) -> tuple[int, int]:
    return (data.trainer.global_rank, data.trainer.world_size) if data.trainer else (0, 1)


def data_module_class(task: Task) -> type[TaskDataModule]:
    """A task's own data module, or that of the built-in task that it derives from."""
    for kind in type(task).__mro__:
        if entry := TASKS.get(task_name(kind)):
            found: type[TaskDataModule] = entry_class(entry.data_module)
            return found
    return TaskDataModule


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

    def close(self) -> None:
        for part in self.parts:
            part.close()

    def validation_batches(self) -> float:
        """About how many training batches take as long as one validation."""
        total = 0.0
        for part in self.parts:
            validation = part.task.validation
            validated = min(len(part.splits.parts["val"]), validation.records)
            total += validation.cost * len(part.plan) * validated / len(part.splits.parts["train"])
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
