"""What labels text for a classifier: a Hub model, one of ours, a language model, or the labels' own descriptions.

A pseudo-label is a prediction with `candidates`, `[[label, probability], ...]`.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from toolkit.config.groups import DistillationSettings
from toolkit.data.batching import by_length
from toolkit.distillation.hub_models import hub_model, hub_tokenizer, teacher_precision, window_of
from toolkit.distillation.labeller import (
    LEAST_PROBABILITY,
    Distillation,
    Labeller,
    ModelLabeller,
    PseudoLabel,
    TrainableLabeller,
    has_architecture,
)
from toolkit.distillation.prompt import Prompt, list_of, object_of
from toolkit.errors import UserError
from toolkit.io.rows import Record

from .metric import labels_of
from .scoring import log_softmax, probabilities, sigmoid
from .task import ClassificationTask

_AUTO_CLASS = "AutoModelForSequenceClassification"
_MULTI_LABEL = "multi_label_classification"
_BATCH_TOKENS = {"cpu": 1024, "cuda": 32768}
# Labelling by descriptions: rounds of self-training, how sharply a text chooses, and the share of a class's texts that
# are clear enough to learn from.
_ROUNDS = 10
_SHARPNESS = 30
_CLEAR_SHARE = 0.7


def decided(chances: Mapping[str, float], is_multi_label: bool) -> PseudoLabel:
    ranked = sorted(chances, key=lambda label: -chances[label])
    candidates = [[label, round(chances[label], 3)] for label in ranked if chances[label] >= LEAST_PROBABILITY]
    if is_multi_label:
        return {"labels": [label for label in ranked if chances[label] >= 0.5], "candidates": candidates}
    return {"label": next(iter(ranked), None), "candidates": candidates}


class OwnClassifier(ModelLabeller):
    task: ClassificationTask

    def label(self, inputs: list[Record]) -> list[PseudoLabel]:
        state = self.task.state
        numbers, _, logits = self.task.read(inputs, self.predictor)
        chances = dict(zip(numbers, probabilities(logits / self.temperature, state).tolist(), strict=True))
        rows = (dict(zip(state.labels, chances.get(number, ()), strict=False)) for number in range(len(inputs)))
        return [decided(row, state.is_multi_label) for row in rows]


class HubClassifier(TrainableLabeller):
    """With `task`, it gets a new output layer for that task's labels."""

    def __init__(
        self, name: str, settings: DistillationSettings, device: torch.device, task: ClassificationTask | None = None
    ) -> None:
        new: dict[str, Any] = {}
        if task is not None:
            kind = _MULTI_LABEL if task.state.is_multi_label else "single_label_classification"
            new = {
                "id2label": dict(enumerate(task.state.labels)),
                "problem_type": kind,
                "ignore_mismatched_sizes": True,
            }
        self.model = hub_model(name, _AUTO_CLASS, is_trained=not new, dtype=torch.float32, **new).to(device).eval()
        config: Any = self.model.config
        self._labels = _labels_in(config)
        self._is_multi_label = config.problem_type == _MULTI_LABEL
        self._tokenizer = hub_tokenizer(name, needs_offsets=False)
        self._window = window_of(self._tokenizer, config)
        self._temperature = settings.temperature
        self._device = device
        self._batch_tokens = _BATCH_TOKENS.get(device.type, _BATCH_TOKENS["cpu"])
        self.chunk_characters = 20 * self._batch_tokens

    def _ids(self, text: str) -> tuple[list[int], bool]:
        """What fits its window, and whether more follows. The last token says that the text has ended."""
        ids = self._tokenizer(text, split_special_tokens=True, verbose=False).input_ids
        return (ids, False) if len(ids) <= self._window else ([*ids[: self._window - 1], ids[-1]], True)

    def _logits(self, rows: list[list[int]]) -> Tensor:
        padded = self._tokenizer.pad({"input_ids": rows}, return_tensors="pt", verbose=False).to(self._device)
        with teacher_precision(self._device):
            logits: Tensor = self.model(**padded).logits
        return logits.float()

    @torch.inference_mode()
    def label(self, inputs: list[Record]) -> list[PseudoLabel]:
        read = [self._ids(record["text"]) for record in inputs]
        logits = np.empty((len(inputs), len(self._labels)))
        for batch in by_length([len(ids) for ids, _ in read], self._batch_tokens):
            logits[batch] = self._logits([read[number][0] for number in batch]).cpu().numpy() / self._temperature
        chances = sigmoid(logits) if self._is_multi_label else np.exp(log_softmax(logits))
        return [
            decided(dict(zip(self._labels, own, strict=True)), self._is_multi_label)
            | ({"truncated": True} if is_cut else {})
            for own, (_, is_cut) in zip(chances.tolist(), read, strict=True)
        ]

    def examples(self, record: Record) -> Iterable[tuple[Record, int]]:
        ids, _ = self._ids(record["text"])
        return [({"ids": ids, "labels": labels_of(record)}, len(ids))]

    def loss(self, examples: list[Record]) -> Tensor:
        logits = self._logits([example["ids"] for example in examples])
        marked = [[label in example["labels"] for label in self._labels] for example in examples]
        targets = torch.tensor(marked, dtype=torch.float32, device=self._device)
        if self._is_multi_label:
            return F.binary_cross_entropy_with_logits(logits, targets, reduction="sum") / len(examples)
        return F.cross_entropy(logits, targets)


def _labels_in(config: Any) -> list[str]:
    return [str(config.id2label[number]) for number in range(config.num_labels)]


class DescriptionLabeller(Labeller):
    """Each class starts at its description's sentence vector, and moves towards the texts that choose it."""

    # The texts teach each other, so many are handed over together.
    chunk_characters = 5_000_000

    def __init__(self, described: list[Record], embed: Callable[[list[str]], np.ndarray]) -> None:
        self._labels = [record["label"] for record in described]
        self._embed = embed
        self._anchors = _centred(embed([record["text"] for record in described]))

    def label(self, inputs: list[Record]) -> list[PseudoLabel]:
        texts = _centred(self._embed([record["text"] for record in inputs]))  # (N, W)
        classes = self._anchors  # (L, W)
        for _ in range(_ROUNDS):
            chances = np.exp(log_softmax(_SHARPNESS * texts @ classes.T))  # (N, L)
            classes = _unit(self._anchors + _unit(chances.T @ texts))

        cosines = texts @ classes.T
        chosen = cosines.argmax(1)
        leads = cosines.max(1) - np.partition(cosines, -2, 1)[:, -2]
        least = {label: np.quantile(leads[chosen == label], 1 - _CLEAR_SHARE) for label in set(chosen.tolist())}
        return [
            {"label": self._labels[label] if lead >= least[label] else None}
            for label, lead in zip(chosen.tolist(), leads, strict=True)
        ]


def _unit(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9))


def _centred(vectors: np.ndarray) -> np.ndarray:
    """What all of them share, such as their field or their style, tells no class from another."""
    return _unit(_unit(vectors) - _unit(vectors).mean(0))


class LabelPrompt(Prompt):
    def __init__(self, labels: Mapping[str, str], is_multi_label: bool) -> None:
        super().__init__(labels)
        self._is_multi_label = is_multi_label
        if is_multi_label:
            self.instructions = "List all the labels that fit the text."
            self.answer_type = object_of("Labels", labels=list_of(self.label_type))
        else:
            self.instructions = "Choose the one label that fits the text best."
            self.answer_type = object_of("Label", label=self.label_type)
        self.nothing = decided({}, is_multi_label)

    def answer(self, record: Record) -> Record:
        return {"labels": labels_of(record)} if self._is_multi_label else {"label": record["label"]}

    def pseudo_label(self, given: Record, answer: Record) -> Record:
        return decided(dict.fromkeys(map(self.known_label, labels_of(answer)), 1.0), self._is_multi_label)


class ClassifierDistillation(Distillation[ClassificationTask]):
    model_labeller = OwnClassifier
    example = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    can_fine_tune = True

    def does_task(self, config: Any) -> bool:
        return has_architecture(config, "ForSequenceClassification") and config.num_labels > 1

    def hub_labels(self, config: Any) -> list[str]:
        return _labels_in(config)

    def hub_labeller(self, name: str, settings: DistillationSettings, device: torch.device) -> Labeller:
        return HubClassifier(name, settings, device)

    def trainable_labeller(self, name: str, settings: DistillationSettings, device: torch.device) -> TrainableLabeller:
        return HubClassifier(name, settings, device, self.task)

    def prompts(self, labels: Mapping[str, str], labelled: Iterator[Record], is_guided: bool) -> list[Prompt]:
        """One label alone is one that a text may have or not."""
        has_several = self.task.state.is_multi_label or any(len(labels_of(record)) != 1 for record in labelled)
        return [LabelPrompt(labels, has_several or len(labels) == 1)]

    def description_labeller(self, descriptions: Mapping[str, str], embed: Callable[..., np.ndarray]) -> Labeller:
        if len(descriptions) < 2:
            raise UserError("--labels needs at least two names to choose from, as in --labels billing,delivery.")
        return DescriptionLabeller(self.task.described_records(descriptions), embed)

    def renamed(self, pseudo_label: PseudoLabel, names: Mapping[str, str | None]) -> PseudoLabel:
        """A text whose one label is dropped gets none, and not its runner-up."""
        chances: Counter[str] = Counter()
        for label, chance in pseudo_label.get("candidates", ()):
            if name := names[label]:
                chances[name] = min(chances[name] + chance, 1)
        labels = list(dict.fromkeys(filter(None, (names[label] for label in labels_of(pseudo_label)))))
        chosen = {"labels": labels} if "labels" in pseudo_label else {"label": next(iter(labels), None)}
        return pseudo_label | chosen | {"candidates": list(map(list, chances.items()))}

    def combined(self, given: Record, pseudo_labels: Sequence[PseudoLabel], labels: Sequence[set[str]]) -> PseudoLabel:
        """Each label's mean probability, over the teachers that know it."""
        means: Counter[str] = Counter()
        for pseudo_label in pseudo_labels:
            for label, chance in pseudo_label["candidates"]:
                means[label] += chance / sum(label in own for own in labels)
        return decided(means, any("labels" in own for own in pseudo_labels))

    def records(self, given: Record, pseudo_label: PseudoLabel) -> list[Record]:
        return super().records(given, pseudo_label) if "labels" in pseudo_label or pseudo_label["label"] else []
