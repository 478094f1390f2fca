"""One task's data, for Lightning."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from itertools import chain, repeat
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
from toolkit.data.splits import PLACE, hold_out_missing, read_splits
from toolkit.data.store import Store
from toolkit.errors import UserError
from toolkit.nn.encoder import Encoder
from toolkit.nn.head import Head, Tensors
from toolkit.registry import DATA_MODULES, head_name, task_name
from toolkit.task import Task
from toolkit.teaching.contract import TAUGHT, Teaching
from toolkit.text.tokenizer import Arrays
from toolkit.text.words import split_words
from toolkit.training.in_memory import as_files
from toolkit.training.job import normalize

__all__ = ["TaskDataModule"]

TrainingBatch = tuple[str, Tensors]
# A score on fewer records is too noisy to choose between weights that all learned from a teacher, or from pretraining.
_LITTLE_VALIDATION = 200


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
    teaching_kind: ClassVar[type[Teaching[Any]]] = Teaching

    def __init__(
        self,
        task: Task | None = None,
        name: str | None = None,
        seed: int = 0,
        batch_tokens: int | None = None,
        folder: Path | None = None,
        needs_labels: bool = True,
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
        self._options = build(DataOptions, normalize(as_files(options, scratch, [])))
        self.splits = read_splits(self.task, self._options, seed, scratch, needs_train=needs_labels)
        #: The user's own training records, and how many times an epoch holds each.
        self.gold: Store | None = self.splits.parts.get("train")
        self.gold_weight = 1
        #: Settings that a teacher adds to the task's defaults.
        self.taught_defaults: dict[str, Any] = {}
        #: If not, the last weights are kept.
        self.is_selected_by_validation = True
        if self.gold is not None:
            self._prepare()
        if task is None:
            self.task.configure(self.defaults())

    def _prepare(self) -> None:
        self.task.prepare(self.splits.parts["train"])
        if self._options.terms is not None:
            self.task.learn_terms(self._options.terms, self._options.encoding)

    def add_taught(self, taught: Iterable[tuple[Record, int]]) -> None:
        """A teacher's records, each with its group's hash, join the train split. Without labels, they are all of it."""
        gold = zip(self.gold, self.gold.numbers.tolist(), strict=True) if self.gold else ()
        scratch = Path(self._scratch.name)
        train = Store(scratch / "taught.arrow", chain(gold, taught))
        if len(train) == len(self.gold or ()):
            raise UserError(f"The teacher of {self.name} gave no usable label. Check --teacher and --text.")
        self.splits.parts = self.splits.parts | {"train": train}
        if self.gold is None:
            hold_out_missing(self.splits, self._options)
            for split in self.splits.held_out:
                plain = ({key: own[key] for key in own if key != TAUGHT} for own in self.splits.parts[split])
                self.splits.parts[split] = Store(scratch / f"taught-{split}.arrow", zip(plain, repeat(0)))
        self.__dict__.pop("words", None)
        self._prepare()

    @property
    def has_little_validation(self) -> bool:
        return len(self.splits.parts["val"]) < _LITTLE_VALIDATION

    @property
    def teaching(self) -> Teaching[Any]:
        return self.teaching_kind(self.task)

    def texts(self) -> Iterator[str]:
        """The training text, for a tokenizer to learn from."""
        return (text for record in self.splits.parts["train"] for text in self.task.schema.texts(record))

    def workload(self, has_vectors: bool) -> Workload:
        return Workload(len(self.splits.parts["train"]), self.words, has_vectors, self.task.state)

    def defaults(self, has_vectors: bool = False, is_pretrained: bool = False) -> dict[str, Any]:
        """The task's settings for data of this size, and for what the backbone brings along."""
        own = self.task.defaults
        workload = self.workload(has_vectors)
        return merge(
            own.for_data(workload),
            own.for_pretrained_backbone(workload) if is_pretrained else {},
            self.taught_defaults,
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
        teaching = self.teaching
        report = Report()

        def examples() -> Iterator[tuple[Record, int]]:
            for record in self.splits.parts["train"]:
                report.place = record[PLACE]
                if TAUGHT in record:
                    yield from teaching.examples(record, self.tokenizer, report)
                else:
                    for example in self.task.examples(record, self.tokenizer, report):
                        yield from [example] * self.gold_weight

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
