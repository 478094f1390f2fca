"""The contract between a task and the rest of the toolkit."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from toolkit.config.defaults import Defaults
from toolkit.config.settings import build
from toolkit.data.diagnostics import Diagnostics
from toolkit.data.reader import Reader
from toolkit.data.rows import Record, Report, Row, Scores, text_field
from toolkit.data.schema import Schema
from toolkit.decoding.predictor import Predictor
from toolkit.errors import UserError
from toolkit.text.tokenizer import Arrays, Tokenizer
from toolkit.views.view import View

if TYPE_CHECKING:
    from toolkit.nn import Encoder, Head

Settings = TypeVar("Settings")
State = TypeVar("State")


@dataclass(frozen=True)
class NoSettings:
    pass


class TaskBase(Generic[Settings, State]):
    """A task's parts, and its settings and state. Each part has a default that serves a simple task."""

    reader = Reader()
    schema_type: ClassVar[type[Schema]] = Schema
    defaults = Defaults()
    diagnostics = Diagnostics()
    view = View()

    #: A dataclass with one field for each group of flags, such as `decoder`.
    settings_type: ClassVar[type] = NoSettings
    #: The group that `predict` and `test` may change.
    prediction_group: ClassVar[str | None] = None
    #: What the task learns from the data, such as its labels: a dataclass or a dictionary, of plain JSON values.
    state_type: ClassVar[type] = dict

    def __init__(self, settings: Mapping[str, Any] | None = None, state: Mapping[str, Any] | None = None) -> None:
        self.state: State = self.state_type(**(state or {}))
        self.configure(settings or {})

    @classmethod
    def groups(cls) -> dict[str, Any]:
        return {group.name: group.type for group in fields(cls.settings_type)}

    def configure(self, settings: Mapping[str, Any]) -> None:
        """Check and take the settings, by group."""
        groups = {name: build(kind, settings.get(name, {}), name) for name, kind in self.groups().items()}
        self.settings: Settings = self.settings_type(**groups)

    @classmethod
    def restore(cls, settings: Mapping[str, Any], state: Mapping[str, Any]) -> Self:
        """From a model folder, whose settings were checked when it was trained. Checking is slow to import."""
        task = cls(state=state)
        groups = {name: kind(**settings.get(name, {})) for name, kind in cls.groups().items()}
        task.settings = cls.settings_type(**groups)
        return task

    def learn_terms(self, terms: Any, encoding: str) -> None:
        """Keep the list of `fit --terms` in `state`. Called after `prepare`."""
        raise UserError("--terms goes with ner and sentiment. Leave it out.")

    def label_with_terms(self, inputs: Iterable[Record], terms: Any, encoding: str) -> Iterable[Record]:
        """Training records from unlabelled inputs, for `fit --terms --text` with no labels."""
        raise UserError("--terms goes with ner and sentiment. Leave it out.")

    def stored_state(self) -> dict[str, Any]:
        return dict(self.state if isinstance(self.state, dict) else vars(self.state))

    @classmethod
    def sample(cls) -> Path | None:
        """The built-in sample: a folder named `sample` beside the task's code."""
        folder = Path(inspect.getfile(cls)).with_name("sample")
        return folder if folder.is_dir() else None


class Task(TaskBase[Settings, State], ABC):
    """One record's path: row, record, example, batch, head, prediction, score. Nothing here imports torch."""

    #: Each field of a record, with the other names that files have for it.
    fields: ClassVar[Mapping[str, Sequence[str]]]
    #: The fields that prediction needs. A bare string fills the first.
    inputs: ClassVar[Sequence[str]] = ("text",)
    #: The metric that chooses the best weights. Higher is better.
    main_metric: str

    @cached_property
    def schema(self) -> Schema:
        return self.schema_type(self.fields, self.inputs)

    @abstractmethod
    def record(self, row: Row, report: Report) -> Record:
        """The labelled record of a row whose fields have their own names. Raises `BadRecord` or `Skipped`."""

    def input(self, values: Record) -> Record:
        """What prediction may see of a record: its inputs and its other keys, and none of its labels."""
        return self.schema.other_keys(values) | {name: text_field(values, name) for name in self.inputs}

    def prepare(self, records: Iterable[Record]) -> None:
        """Fill `state` from the training records, keeping what it holds from an earlier model."""

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterable[tuple[Record, int]]:
        """What is trained on, with its length. A long record may give several examples."""
        return [(record, sum(len(text.split()) + 1 for text in self.schema.texts(record)))]

    def collate(self, examples: list[Record], tokenizer: Tokenizer, random: np.random.Generator) -> Arrays:
        """One training batch, for the head's `loss`. Write this, or `arrays`, its name in the first release."""
        return self.arrays(examples, tokenizer, random)  # type: ignore[attr-defined]

    @abstractmethod
    def head(self, backbone: "Encoder") -> "Head":
        """An untrained head. Import torch in here."""

    def calibrate(self, records: list[Record], predictor: Predictor) -> None:
        """After training, choose any threshold on validation records, and keep it in `state`."""

    @abstractmethod
    def predict(self, records: list[Record], predictor: Predictor) -> list[Record]:
        """The predicted fields of each record, in order."""

    @abstractmethod
    def score(self, predicted: list[Record], gold: list[Record]) -> Scores:
        """Metrics from 0 to 100. A name such as `f1/PER` is a metric on one part."""
