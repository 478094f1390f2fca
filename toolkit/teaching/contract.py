"""What a task tells `fit` about learning from a teacher. The defaults suit any task that learns from outputs alone."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn

from toolkit.config.groups import TeachingSettings
from toolkit.data.rows import Record, Report
from toolkit.decoding.consensus import agreements
from toolkit.decoding.predictor import Predictor
from toolkit.errors import UserError
from toolkit.task import Task
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.vectors import Vectors

#: A lesson is what a teacher says of one input: the predicted fields and, where the student can learn from
#: probabilities, `candidates`. Its offsets count characters, so it doesn't depend on anyone's tokens.
Lesson = Record
#: The key that marks a training record as a teacher's. It holds the lesson's candidates, if any.
TAUGHT = "__taught__"
#: Less likely candidates are dropped.
LEAST_PROBABILITY = 0.02

T = TypeVar("T", bound=Task[Any, Any])


class Teacher(ABC):
    #: How much text to hand over at once: enough to fill its batches, and little enough to stop between.
    chunk_characters = 50_000

    @abstractmethod
    def lessons(self, inputs: list[Record]) -> list[Lesson]: ...

    def predict(self, inputs: list[Record]) -> list[Record]:
        """What the teacher is scored and timed on."""
        return self.lessons(inputs)


class TrainableTeacher(Teacher):
    """A Hub encoder with a new output layer."""

    model: nn.Module

    @abstractmethod
    def examples(self, record: Record) -> Iterable[tuple[Record, int]]:
        """What it is fine-tuned on, with its length in words."""

    @abstractmethod
    def loss(self, examples: list[Record]) -> Tensor: ...


class ModelTeacher(Teacher):
    """One head of a model of ours."""

    def __init__(self, task: Any, predictor: Predictor, settings: TeachingSettings) -> None:
        self.task = task
        self.predictor = predictor
        self.temperature = settings.temperature

    def predict(self, inputs: list[Record]) -> list[Record]:
        return list(self.task.predict(inputs, self.predictor))

    def lessons(self, inputs: list[Record]) -> list[Lesson]:
        return self.predict(inputs)


class Teaching(Generic[T]):
    """`task` is the student's."""

    model_teacher: type[ModelTeacher] = ModelTeacher
    #: A Hub model that does the task, for messages.
    example: str | None = None
    can_fine_tune = False

    def __init__(self, task: T) -> None:
        self.task = task

    def does_task(self, config: Any) -> bool:
        """Whether the Hub model with this config can label inputs as it is."""
        return False

    def hub_teacher(self, name: str, settings: TeachingSettings, device: torch.device) -> Teacher:
        raise NotImplementedError

    def trainable_teacher(self, name: str, settings: TeachingSettings, device: torch.device) -> TrainableTeacher:
        raise NotImplementedError

    def labels(self) -> list[str]:
        """The names of the labels that the task knows, if it has any."""
        return []

    def hub_labels(self, config: Any) -> list[str]:
        return []

    def renamed(self, lesson: Lesson, names: Mapping[str, str | None]) -> Lesson:
        """With the user's name for each label, and without those that have none."""
        return lesson

    def combined(self, given: Record, lessons: Sequence[Lesson], labels: Sequence[set[str]]) -> Lesson:
        """An ensemble's lesson: the one that shares most words with the others. `labels` are those each one knows."""
        agreed = agreements([str(self.task.schema.gold(lesson)) for lesson in lessons])
        return lessons[max(range(len(lessons)), key=lambda index: (agreed[index], lessons[index].get("score", 0.0)))]

    def conventions(self, labelled: Iterator[Record]) -> dict[str, Any]:
        """What the user's labelled records say of how to label, for `conformed`. Plain JSON values."""
        return {}

    def conformed(self, given: Record, lesson: Lesson, conventions: dict[str, Any]) -> Lesson:
        return lesson

    def record(self, given: Record, lesson: Lesson) -> Record | None:
        """The training record, or None if the lesson is of no use."""
        predicted = {name: value for name, value in lesson.items() if name in self.task.fields}
        record = given | predicted | {TAUGHT: lesson.get("candidates")}
        return record if all(text.strip() for text in self.task.schema.written(record)) else None

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterable[tuple[Record, int]]:
        """`Task.examples`, for a teacher's record."""
        return self.task.examples(record, tokenizer, report)

    def cloze(
        self, paragraphs: Iterable[str], labelled: Iterable[Record], vectors: Vectors | None, seed: int
    ) -> Iterator[Record]:
        """Records that are made up from plain text, in the manner of the `labelled` ones."""
        raise UserError("--cloze makes up questions, so it is for qa. Other tasks learn from plain text with --text.")

    def noise(self) -> dict[str, Any]:
        """The settings that keep a self-trained student from merely copying its teacher (Xie et al. 2020)."""
        return {"backbone": {"dropout": 0.3}}


def has_architecture(config: Any, ending: str) -> bool:
    return any(name.endswith(ending) for name in config.architectures or ())
