"""The Lightning data module of classification."""

from collections import Counter

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from toolkit.io.rows import Record, Report
from toolkit.nn import Encoder, Head
from toolkit.training.datamodule import TaskDataModule

from .distillation import ClassifierDistillation
from .head import ClassifierHead
from .task import ClassificationTask

__all__ = ["ClassificationDataModule"]

# The examples of a class whose mean it starts at, and those that show how cosines are spread.
_EXAMPLES_OF_A_CLASS = 32
_FAIR_SAMPLE = 1000
_BATCH_TEXTS = 64
# A label's name counts as so many of its examples, unless this share of the classes is nearer to it than its own.
_NAME_WEIGHT = 3
_NEARER_CLASSES = 0.25


class ClassificationDataModule(TaskDataModule):
    task_kind = ClassificationTask
    distillation_kind = ClassifierDistillation
    task: ClassificationTask

    def make_examples(self, backbone: Encoder, head: Head) -> None:
        super().make_examples(backbone, head)
        assert isinstance(head, ClassifierHead)
        if head.placed < len(self.task.state.labels):
            self._place_classes(backbone, head)

    def _place_classes(self, backbone: Encoder, head: ClassifierHead) -> None:
        state = self.task.state
        random = np.random.default_rng(self.seed)
        fair = _FAIR_SAMPLE if head.is_multi_label else 0
        taken: Counter[str] = Counter()
        chosen: list[Record] = []
        for number, example in enumerate(self.examples.select(random.permutation(len(self.examples)))):
            labels = [label for label, weight in example["targets"].items() if weight > 0.5]
            if number < fair or any(taken[label] < _EXAMPLES_OF_A_CLASS for label in labels):
                taken.update(labels)
                chosen.append(example | {"is_fair": number < fair})
        if not chosen:
            return
        chosen.sort(key=lambda example: sum(map(len, example["windows"])))
        vectors, targets = self._encoded(chosen, backbone, head, random)
        if not head.is_multi_label:
            state.left_out_right, state.left_out = leave_one_out(vectors, targets)

        names = self._names()
        if names:
            name_vectors, name_targets = self._encoded(names, backbone, head, random)
            is_apt = suits_its_class(name_vectors, name_targets, vectors, targets)
            vectors = torch.cat([vectors, name_vectors])
            targets = torch.cat([targets, _NAME_WEIGHT * is_apt[:, None] * name_targets])
        is_fair = torch.tensor([example.get("is_fair", False) for example in chosen + names], device=vectors.device)
        head.place(vectors, targets, is_fair, torch.tensor(state.shares, device=vectors.device))

    def _names(self) -> list[Record]:
        """Each label's name as an example of it."""
        records = self.task.described_records(dict.fromkeys(self.task.state.labels, ""))
        return [example for record in records for example, _ in self.task.examples(record, self.tokenizer, Report())]

    @torch.no_grad()
    def _encoded(
        self, examples: list[Record], backbone: Encoder, head: ClassifierHead, random: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        """Their unit vectors, (B, W), and their targets, (B, L)."""
        vectors = []
        targets = []
        was_training = backbone.training
        for first in range(0, len(examples), _BATCH_TEXTS):
            arrays = self.collate(examples[first : first + _BATCH_TEXTS], random)
            batch = {name: torch.from_numpy(array).to(head.classes.device) for name, array in arrays.items()}
            vectors.append(batch["window_shares"] @ head.encode(backbone.eval(), batch)["pooled"])
            targets.append(batch["targets"])
        backbone.train(was_training)
        return F.normalize(torch.cat(vectors)), torch.cat(targets)


def suits_its_class(names: Tensor, name_targets: Tensor, vectors: Tensor, targets: Tensor) -> Tensor:
    """Whether each name is nearer to its own class than to most others, as `refund` is and `team_b` may not be."""
    cosines = names @ F.normalize(targets.T @ vectors).T  # (names, L)
    own = (cosines * name_targets).sum(1, keepdim=True)
    return (cosines > own).float().mean(1) < _NEARER_CLASSES


def leave_one_out(vectors: Tensor, targets: Tensor) -> tuple[int, int]:
    """How many texts are nearest to their own class's mean when they are left out of it, and how many were tried.

    A teacher's soft labels and a class's only example aren't tried.
    """
    sums = targets.T @ vectors  # (L, W)
    lengths = sums.square().sum(1)
    has_others = targets.sum(0) > 1
    right = tried = 0
    for own_vectors, own_targets in zip(vectors.split(_FAIR_SAMPLE), targets.split(_FAIR_SAMPLE), strict=True):
        products = own_vectors @ sums.T  # (B, L)
        # A unit vector v leaves the sum s: v·(s - v) = v·s - 1, and |s - v|² = |s|² - 2 v·s + 1.
        cosines = (products - own_targets) / (lengths - own_targets * (2 * products - 1)).clamp(min=1e-9).sqrt()
        weights, labels = own_targets.max(1)
        is_tried = (weights == 1) & has_others[labels]
        right += int((cosines.argmax(1) == labels)[is_tried].sum())
        tried += int(is_tried.sum())
    return right, tried
