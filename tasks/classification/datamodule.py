"""The Lightning data module of classification."""

from collections import Counter

import numpy as np
import torch

from toolkit.io.rows import Record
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
        random = np.random.default_rng(self.seed)
        fair = _FAIR_SAMPLE if head.is_multi_label else 0
        taken: Counter[str] = Counter()
        chosen: list[Record] = []
        for number, example in enumerate(self.examples.select(random.permutation(len(self.examples)))):
            labels = [label for label, weight in example["targets"].items() if weight > 0.5]
            if number < fair or any(taken[label] < _EXAMPLES_OF_A_CLASS for label in labels):
                taken.update(labels)
                chosen.append(example | {"is_fair": number < fair})
        chosen.sort(key=lambda example: sum(map(len, example["windows"])))

        vectors = []
        targets = []
        device = head.classes.device
        was_training = backbone.training
        with torch.no_grad():
            for first in range(0, len(chosen), _BATCH_TEXTS):
                arrays = self.collate(chosen[first : first + _BATCH_TEXTS], random)
                batch = {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}
                vectors.append(batch["window_shares"] @ head.encode(backbone.eval(), batch)["pooled"])
                targets.append(batch["targets"])
        backbone.train(was_training)
        if chosen:
            is_fair = torch.tensor([example["is_fair"] for example in chosen], device=device)
            head.place(
                torch.cat(vectors), torch.cat(targets), is_fair, torch.tensor(self.task.state.shares, device=device)
            )
