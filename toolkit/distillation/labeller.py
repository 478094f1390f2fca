"""What labels raw inputs, and what a task says about it. The defaults suit any task that learns from outputs alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from toolkit.config.groups import DataOptions, DistillationSettings
from toolkit.decoding.beam import agreements
from toolkit.decoding.predictor import Predictor
from toolkit.distillation.prompt import Prompt
from toolkit.errors import UserError
from toolkit.io.rows import SOFT_LABELS, Record
from toolkit.task import Task
from toolkit.text.vectors import Vectors

#: What a labeller says of one input: the predicted fields and, where the student can learn from probabilities,
#: `candidates`. Its offsets count characters, so it doesn't depend on anyone's tokens.
PseudoLabel = Record
#: Less likely candidates are dropped.
LEAST_PROBABILITY = 0.02

T = TypeVar("T", bound=Task[Any, Any])


class Labeller(ABC):
    """A Hub model, a model of ours, a term list, labels' descriptions, or the rules that make up questions."""

    #: How much text to hand over at once: enough to fill its batches, and little enough to stop between.
    chunk_characters = 50_000

    @abstractmethod
    def label(self, inputs: list[Record]) -> list[PseudoLabel]:
        """One for each input."""

    def predict(self, inputs: list[Record]) -> list[Record]:
        """What it is scored and timed on."""
        return self.label(inputs)


class TrainableLabeller(Labeller):
    """A Hub encoder with a new output layer."""

    model: nn.Module

    @abstractmethod
    def examples(self, record: Record) -> Iterable[tuple[Record, int]]:
        """What it is fine-tuned on, with its length in words."""

    @abstractmethod
    def loss(self, examples: list[Record]) -> Tensor: ...


class ModelLabeller(Labeller):
    """One head of a model of ours."""

    def __init__(self, task: Any, predictor: Predictor[Any], settings: DistillationSettings) -> None:
        self.task = task
        self.predictor = predictor
        self.temperature = settings.temperature

    def predict(self, inputs: list[Record]) -> list[Record]:
        return list(self.task.predict(inputs, self.predictor))

    def label(self, inputs: list[Record]) -> list[PseudoLabel]:
        return self.predict(inputs)


class Distillation(Generic[T]):
    """A task's labellers, and how their pseudo-labels become its records. `task` is the student's."""

    model_labeller: type[ModelLabeller] = ModelLabeller
    #: A Hub model that does the task, for messages.
    example: str | None = None
    can_fine_tune = False

    def __init__(self, task: T) -> None:
        self.task = task

    # The labellers.

    def does_task(self, config: Any) -> bool:
        """Whether the Hub model with this config can label inputs as it is."""
        return False

    def hub_labels(self, config: Any) -> list[str]:
        return []

    def hub_labeller(self, name: str, settings: DistillationSettings, device: torch.device) -> Labeller:
        raise NotImplementedError

    def trainable_labeller(self, name: str, settings: DistillationSettings, device: torch.device) -> TrainableLabeller:
        raise NotImplementedError

    def prompts(self, labels: Mapping[str, str], labelled: Iterator[Record], is_guided: bool) -> list[Prompt]:
        """For a language model. An input gets the first whose fields it has.

        `labelled` shows the user's conventions. `is_guided` says whether the model also gets examples or instructions.
        """
        raise UserError("A language model can't teach this task. Give --teacher a Hub model or a model folder.")

    def term_labeller(self, data: DataOptions) -> Labeller:
        """By `--terms` and `--patterns`."""
        raise UserError("A term list can't label text for this task. Give labelled data with --train, or a --teacher.")

    def description_labeller(self, descriptions: Mapping[str, str], embed: Callable[..., np.ndarray]) -> Labeller:
        """It knows nothing but the labels' names and descriptions. `embed` gives texts their sentence vectors."""
        raise UserError(
            "--labels alone can't label text for this task. Give labelled data with --train, or a --teacher."
        )

    def cloze_labeller(self, labelled: Iterable[Record], vectors: Vectors | None, seed: int) -> Labeller:
        """It makes records up from paragraphs, in the manner of the `labelled` ones."""
        raise UserError("--cloze makes up questions, so it is for qa. Other tasks learn from plain text with --text.")

    # From pseudo-labels to records.

    def renamed(self, pseudo_label: PseudoLabel, names: Mapping[str, str | None]) -> PseudoLabel:
        """With the user's name for each label, and without those that have none."""
        return pseudo_label

    def combined(self, given: Record, pseudo_labels: Sequence[PseudoLabel], labels: Sequence[set[str]]) -> PseudoLabel:
        """An ensemble's: the one that shares most words with the others. `labels` are those that each member knows."""
        agreed = agreements([str(self.task.schema.gold(own)) for own in pseudo_labels])
        ranks = [(agreement, own.get("score", 0.0)) for agreement, own in zip(agreed, pseudo_labels, strict=True)]
        return pseudo_labels[ranks.index(max(ranks))]

    def conventions(self, labelled: Iterator[Record]) -> dict[str, Any]:
        """What the user's labelled records say of how to label, for `conformed`. Plain JSON values."""
        return {}

    def conformed(self, given: Record, pseudo_label: PseudoLabel, conventions: dict[str, Any]) -> PseudoLabel:
        return pseudo_label

    def records(self, given: Record, pseudo_label: PseudoLabel) -> list[Record]:
        """The training records of one input: usually one, and none if the pseudo-label is of no use."""
        predicted = {name: value for name, value in pseudo_label.items() if name in self.task.fields}
        record = given | predicted | {SOFT_LABELS: pseudo_label.get("candidates")}
        return [record] if all(text.strip() for text in self.task.schema.written(record)) else []


def has_architecture(config: Any, ending: str) -> bool:
    return any(name.endswith(ending) for name in config.architectures or ())
