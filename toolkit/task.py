"""The contract between a task and the rest of the toolkit: a small core, and a protocol for each optional ability."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar, runtime_checkable

import numpy as np

from toolkit.config.defaults import Validation, Workload, batch_for, epochs_for, situational_defaults
from toolkit.config.settings import build, merge
from toolkit.data.scoring import Diagnostics
from toolkit.decoding.predictor import Backend, Predictor
from toolkit.io.parser import FileParser
from toolkit.io.records import Schema
from toolkit.io.rows import Record, Report, Row, Scores, text_field
from toolkit.text.tokenizer import Arrays, Tokenizer
from toolkit.views.page import View

if TYPE_CHECKING:
    from toolkit.nn import Encoder, Head

Settings = TypeVar("Settings")
State = TypeVar("State")


@dataclass(frozen=True)
class NoSettings:
    pass


class Task(ABC, Generic[Settings, State]):
    """One record's path: row, record, example, batch, head, prediction, score. Nothing here imports torch."""

    #: Each field of a record, with the other names that files have for it.
    fields: ClassVar[Mapping[str, Sequence[str]]]
    #: The fields that prediction needs. A bare string fills the first.
    inputs: ClassVar[Sequence[str]] = ("text",)
    #: The metric that chooses the best weights. Higher is better.
    main_metric: str

    # The parts. Each default serves a simple task.
    parser = FileParser()
    schema_type: ClassVar[type[Schema]] = Schema
    backend_type: ClassVar[type[Backend]] = Backend
    diagnostics = Diagnostics()
    view = View()
    validation = Validation()
    #: What `benchmark --suite public` trains on.
    public_set: ClassVar[str | None] = None
    #: A dataclass with one field for each group of flags, such as `decoder`.
    settings_type: ClassVar[type] = NoSettings
    #: The group that `predict` and `test` may change.
    prediction_group: ClassVar[str | None] = None
    #: What the task learns from the data, such as its labels: a dataclass or a dictionary, of plain JSON values.
    state_type: ClassVar[type] = dict
    #: The state's long texts, each with the name of the file that a model folder keeps it in.
    state_files: ClassVar[Mapping[str, str]] = {}

    def __init__(self, settings: Mapping[str, Any] | None = None, state: Mapping[str, Any] | None = None) -> None:
        self.state: State = self.state_type(**(state or {}))
        self.configure(settings or {})

    # One record's path.

    @abstractmethod
    def record(self, row: Row, report: Report) -> Record:
        """The labelled record of a row whose fields have their own names. Raises `BadRecord` or `Skipped`."""

    def input(self, values: Record) -> Record:
        """What prediction may see of a record: its inputs and its other keys, and none of its labels."""
        return self.schema.other_keys(values) | {name: text_field(values, name) for name in self.inputs}

    def prepare(self, records: Iterable[Record]) -> None:
        """Fill `state` from the training records, keeping what it holds from an earlier model."""

    def defaults(self, workload: Workload) -> dict[str, Any]:
        """The settings where the user chose none, in the shape of a config file. Called after `prepare`."""
        own = {
            "epochs": epochs_for(workload.words, 3_000_000, 4, 40),
            "training": {"batch_tokens": batch_for(workload.words, 2000)},
        }
        return merge(own, situational_defaults(workload))

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterable[tuple[Record, int]]:
        """What is trained on, with its length. A long record may give several examples."""
        return [(record, sum(len(text.split()) + 1 for text in self.schema.texts(record)))]

    @abstractmethod
    def arrays(self, examples: list[Record], tokenizer: Tokenizer, random: np.random.Generator) -> Arrays:
        """One training batch, for the head's `loss`."""

    @abstractmethod
    def head(self, backbone: "Encoder") -> "Head":
        """An untrained head. Import torch in here."""

    @abstractmethod
    def predict(self, records: list[Record], predictor: Predictor[Any]) -> list[Record]:
        """The predicted fields of each record, in order."""

    @abstractmethod
    def score(self, predicted: list[Record], gold: list[Record]) -> Scores:
        """Metrics from 0 to 100. A name such as `f1/PER` is a metric on one part."""

    # Settings and state.

    @cached_property
    def schema(self) -> Schema:
        return self.schema_type(self.fields, self.inputs)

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

    def stored_state(self) -> dict[str, Any]:
        return dict(self.state if isinstance(self.state, dict) else vars(self.state))

    @classmethod
    def sample(cls) -> Path | None:
        """The built-in sample: a folder named `sample` beside the task's code."""
        folder = Path(inspect.getfile(cls)).with_name("sample")
        return folder if folder.is_dir() else None


# The optional abilities. A task has one by having its methods.


@runtime_checkable
class Calibrates(Protocol):
    def calibrate(self, records: list[Record], predictor: Predictor[Any]) -> None:
        """After training, fit scores and thresholds on validation records, and keep them in `state`."""


class Judged(NamedTuple):
    """The score of each thing that was predicted with whether it is right, and how many there were to find."""

    noun: str
    found: list[tuple[float, bool]]
    wanted: int


@runtime_checkable
class TakesMinScore(Protocol):
    def above(self, prediction: Record, min_score: float) -> Record:
        """The prediction without what scores less, or marked as doubtful."""


@runtime_checkable
class Judges(Protocol):
    def judged(self, predicted: list[Record], gold: list[Record]) -> Judged:
        """For the table of precision and recall at each `--min-score`."""


@runtime_checkable
class KnowsItsField(Protocol):
    def is_unlike_training(self, output: Record) -> bool:
        """For `predict` to warn, where that holds for most of its input."""


@runtime_checkable
class RewritesDocuments(Protocol):
    document_suffixes: ClassVar[Sequence[str]]

    def rewritten(
        self, text: str, suffix: str, encoding: str, by_line: bool, predictor: Predictor[Any]
    ) -> tuple[str, list[Record]]:
        """A file's text as one of the same kind, and the output record of each of its parts. Raises `BadRecord`."""


@runtime_checkable
class TakesTerms(Protocol):
    def learn_terms(self, terms: Any, encoding: str) -> None:
        """Keep the list of `fit --terms` in `state`. Called after `prepare`."""

    def learn_patterns(self, patterns: Any, encoding: str) -> None:
        """The same for `fit --patterns`."""


@runtime_checkable
class Redacts(Protocol):
    @property
    def is_redacting(self) -> bool:
        """Whether its settings ask for it."""

    def redacted(self, output: Record) -> Record:
        """A whole output, with the input's other keys, less all that must be hidden."""


@runtime_checkable
class HasLabels(Protocol):
    def label_names(self) -> list[str]:
        """For a teacher's labels to be matched with, and for annotation tools."""


@runtime_checkable
class TakesLabels(Protocol):
    def described_records(self, descriptions: Mapping[str, str]) -> list[Record]:
        """The training records that the names and descriptions of `fit --labels` stand for."""


@runtime_checkable
class Categorizes(HasLabels, Protocol):
    def categories(self, output: Record) -> dict[str, float]:
        """A score for each label, as spaCy's `doc.cats` has them. The output has as many alternatives as labels."""


@runtime_checkable
class TellsUncertainty(Protocol):
    def uncertainty(self, records: list[Record], predictor: Predictor[Any]) -> list[tuple[Record, Any]]:
        """For `suggest`: each prediction with its chance of being wrong, as one number or an array with one a word."""


@runtime_checkable
class Searches(Protocol):
    def hypotheses(self, options: Mapping[str, Any]) -> int:
        """How many outputs are searched at once under these options of `predict`. The server's limits follow it."""


@runtime_checkable
class KeepsText(Protocol):
    def users_text(self) -> list[str]:
        """What a model holds of its maker's own text, such as "a glossary", for its card to warn of."""
