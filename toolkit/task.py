"""The contract between a task and the rest of the toolkit."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, TypeVar

import numpy as np

from toolkit.data.containers import container_rows
from toolkit.data.rows import Fields, Record, Report, Row, text_field
from toolkit.data.sources import Source, find_sources
from toolkit.data.tokenizer import Arrays, Tokenizer
from toolkit.errors import BadRecord, UserError
from toolkit.settings import DataOptions, ReadOptions, build
from toolkit.views.drawings import paragraph

if TYPE_CHECKING:
    from toolkit.nn import Backbone, Head
    from toolkit.training.datamodule import TaskDataModule

T = TypeVar("T")
R = TypeVar("R")
Scores = dict[str, float]
_ADDED_KEYS = ("score", "truncated", "alternatives", "attention", "error")


class Runner(Protocol):
    """Calls a head's methods, in torch or in ONNX Runtime."""

    def run(self, method: str, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Results may stay on a GPU. They can be indexed with arrays and passed to another call."""

    def array(self, result: Any) -> np.ndarray: ...

    def map(self, work: Callable[[T], R], batches: Sequence[T]) -> Iterator[R]:
        """`work` on each batch, in order. It may run in several threads at once."""


@dataclass(frozen=True)
class Predictor:
    """What `Task.predict` works with. `explain` asks for attention weights, under the record's key `attention`."""

    tokenizer: Tokenizer
    runner: Runner
    explain: bool = False

    def encode(self, arrays: Arrays) -> Arrays:
        """Run the head's `encode`, from arrays to arrays."""
        return {name: self.runner.array(value) for name, value in self.runner.run("encode", arrays).items()}


class Task(ABC):
    """Files to records, records to arrays, scores to records, and the metric. Nothing here imports torch.

    An instance belongs to one head. `state` is what it learned from the data, such as labels, as plain JSON.
    """

    #: Each field of a record, with the other names that files have for it.
    fields: ClassVar[Mapping[str, Sequence[str]]]
    #: The fields that prediction needs. A bare string fills the first.
    inputs: ClassVar[Sequence[str]] = ("text",)
    #: Whether the inputs are text, and not the names of files.
    reads_text: ClassVar[bool] = True
    #: Whether it is a fault for one input to be labelled in two ways.
    one_right_answer: ClassVar[bool] = True
    #: The metric that chooses the best weights. Higher is better.
    main_metric: str
    #: Dataclasses of settings, by the first part of their flags.
    groups: ClassVar[Mapping[str, type]] = {}
    #: The group that `predict` and `test` may change.
    prediction_group: ClassVar[str | None] = None
    #: Most validation records to predict at each validation, and the cost of one, against training on it.
    validation_records: ClassVar[int] = 4000
    validation_cost: ClassVar[float] = 0.7
    #: The set that `benchmark --suite public` uses.
    public_set: ClassVar[str | None] = None
    #: Whether `fit` suggests `--embeddings` on small data.
    likes_vectors: ClassVar[bool] = True

    def __init__(self, settings: Mapping[str, Any] | None = None, state: Mapping[str, Any] | None = None) -> None:
        self.settings: dict[str, Any] = {}
        self.state: dict[str, Any] = dict(state or {})
        self.configure(settings or {})

    def configure(self, settings: Mapping[str, Any]) -> None:
        self.settings = {name: build(kind, settings.get(name, {}), name) for name, kind in self.groups.items()}

    @classmethod
    def restore(cls, settings: Mapping[str, Any], state: Mapping[str, Any]) -> Self:
        """From a model folder, whose settings were checked when it was trained. Checking is slow to import."""
        task = cls(state=state)
        task.settings = {name: kind(**settings.get(name, {})) for name, kind in cls.groups.items()}
        return task

    @classmethod
    def sample(cls) -> Path | None:
        """The built-in sample: a folder named `sample` beside the task's code."""
        folder = Path(inspect.getfile(cls)).with_name("sample")
        return folder if folder.is_dir() else None

    def examples_to_try(self, number: int) -> list[Record]:
        """Inputs from the built-in sample, evenly spread."""
        from toolkit.reading import read_records

        if (folder := self.sample()) is None:
            return []
        sources, options = find_sources(DataOptions(), folder)
        # A copy, so that reading teaches this task nothing.
        records = [record for record, _ in read_records(type(self)(), list(sources.values())[-1], options)]
        return [self.input(record) for record in records[:: max(len(records) // number, 1)][:number]]

    # From files to records

    def rows(self, source: Source, options: ReadOptions, fields: Fields) -> Iterator[Row]:
        """One row for each record in the files."""
        for path in source.paths:
            yield from container_rows(path, options.encoding, fields)

    def named(self, values: Record, fields: Fields) -> Record:
        """A row's values, with the fields under their own names."""
        return fields.rename(values)

    @abstractmethod
    def record(self, row: Row, report: Report) -> Record:
        """The labelled record of a row whose fields have their own names. Raises `BadRecord` or `Skipped`."""

    def other_keys(self, values: Record) -> Record:
        """What a record holds beside its fields and what prediction adds, such as its id."""
        return {key: value for key, value in values.items() if key not in self.fields and key not in _ADDED_KEYS}

    def input(self, values: Record) -> Record:
        """What prediction may see of a record: its inputs and its other keys, and none of its labels."""
        return self.other_keys(values) | {name: text_field(values, name) for name in self.inputs}

    def expand(self, argument: str) -> Iterable[str]:
        """The inputs that one command-line argument stands for."""
        return [argument]

    def line(self, text: str, path: Path, options: ReadOptions) -> str:
        """The input that a line of the plain text file `path` stands for."""
        return text

    def input_rows(self, source: Source, options: ReadOptions, fields: Fields) -> Iterator[Row]:
        """One row for each input in files that aren't plain text."""
        return self.rows(source, options, fields)

    def relocate(self, record: Record, folder: Path) -> Record:
        """The record as a file in `folder` should hold it. Only a task whose records name files has to care."""
        return record

    def group(self, record: Record) -> str:
        """Records of one group stay on one side of a split."""
        return " ".join(str(record[self.inputs[0]]).split()).casefold()

    def gold(self, record: Record) -> Any:
        """The record's labels, in a form that is equal wherever they mean the same."""
        return [record.get(name) for name in self.fields if name not in self.inputs]

    def identity(self, record: Record) -> Any:
        """What must stay the same of a record for a run to be resumed."""
        return [record.get(name) for name in self.fields]

    def texts(self, record: Record) -> Iterable[str]:
        """The text that the tokenizer learns from."""
        return [record[name] for name in self.inputs]

    def written(self, record: Record) -> Iterable[str]:
        """The texts that the model is meant to write itself."""
        return ()

    def labels(self, record: Record) -> Iterable[str]:
        """The record's labels, for `check`."""
        return ()

    def oddities(self, record: Record) -> Iterable[tuple[str, str]]:
        """What looks wrong with a record that can be read, each with what to do, for `check`."""
        return ()

    # Training

    def prepare(self, records: Iterable[Record]) -> None:  # noqa: B027
        """Fill `state` from the training records, keeping what it holds from an earlier model."""

    def introduce(self, record: Record) -> list[str]:
        """Lines about the first training record, shown before training starts."""
        return []

    def defaults(self, records: int, words: int, pretrained: bool) -> dict[str, Any]:
        """Settings that suit data of this size, in the shape of a config file."""
        return {"epochs": epochs_for(words, 3_000_000, 4, 40), "training": {"batch_tokens": batch_for(words, 2000)}}

    def sample_defaults(self) -> dict[str, Any]:
        """Defaults that change for the built-in sample, which must train offline in well under a minute."""
        return {"epochs": 15}

    def on_frozen_backbone(self) -> dict[str, Any]:
        """Defaults that change where the backbone isn't trained."""
        return {}

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterable[tuple[Record, int]]:
        """What is trained on, with its length. A long record may give several examples."""
        return [(record, sum(len(text.split()) + 1 for text in self.texts(record)))]

    @abstractmethod
    def arrays(self, examples: list[Record], tokenizer: Tokenizer, random: np.random.Generator) -> Arrays:
        """One training batch, for the head's `loss`."""

    @abstractmethod
    def head(self, backbone: "Backbone") -> "Head":
        """An untrained head. Import torch in here."""

    def data_module(self) -> type["TaskDataModule"]:
        from toolkit.training.datamodule import TaskDataModule

        return TaskDataModule

    def tune(self, records: list[Record], predictor: Predictor) -> None:  # noqa: B027
        """After training, choose any threshold on validation records and keep it in `state`."""

    # Prediction and scoring

    @abstractmethod
    def predict(self, records: list[Record], predictor: Predictor) -> list[Record]:
        """The predicted fields of each record, in order."""

    def for_validation(self) -> "Task":
        """This task as it predicts during training, where speed counts."""
        return self

    @abstractmethod
    def score(self, predicted: list[Record], gold: list[Record]) -> Scores:
        """Metrics from 0 to 100. A name such as `f1/PER` is a metric on one part."""

    def wrongness(self, predicted: Record, gold: Record) -> float:
        """0 for a right prediction, and more the worse it is, for `test --errors`."""
        return 100 - self.score([predicted], [gold])[self.main_metric]

    def confusions(self, predicted: list[Record], gold: list[Record]) -> list[list[Any]]:
        """A table of what was taken for what, for `test --errors`."""
        return []

    def baseline(self, train: Iterable[Record], records: list[Record]) -> tuple[str, list[Record]] | None:
        """The name and the predictions of a trivial method, to compare with."""
        return None

    def beside(self, gold: list[Record]) -> Scores:
        """Scores that are always shown beside the model's, such as `rouge1/lead-3`."""
        return {}

    def remarks(self, gold: list[Record]) -> list[str]:
        """Lines to show under the scores."""
        return []

    def plain_text(self, record: Record) -> str:
        """A prediction as `--format text` prints it."""
        raise UserError("This task has no --format text. Use --format jsonl.")

    def display(self, record: Record) -> list[tuple[str, str]]:
        """A prediction for a terminal: stretches of text, each with its label or an empty string."""
        return [("  ".join(f"{key}: {value}" for key, value in record.items()), "")]

    def draw(self, record: Record) -> str:
        """A prediction in HTML, with every text escaped."""
        return "".join(paragraph(f"{key}: {value}") for key, value in record.items())

    def exporters(self) -> Mapping[str, Callable[[Iterable[Record]], Iterator[str]]]:
        """The task's own formats for `convert --to`."""
        return {}


def epochs_for(words: int, budget: int, least: int, most: int) -> int:
    """Enough epochs to read `budget` words, within bounds."""
    return int(np.clip(round(budget / max(words, 1)), least, most))


def batch_for(words: int, most: int) -> int:
    """Small data needs small batches to get enough steps."""
    return int(np.clip(round(most * (words / 400_000) ** 0.5, -1), most // 8, most))


def require_list(value: object, name: str) -> list[Any]:
    if not isinstance(value, list):
        raise BadRecord(f"{name} must be a list, not {type(value).__name__}.")
    return value
