"""The Lightning data module of qa."""

import numpy as np

from toolkit.data.rows import Record
from toolkit.text.tokenizer import Arrays
from toolkit.training.datamodule import TaskDataModule

from .task import QaTask
from .teaching import QaTeaching, answer_probabilities

__all__ = ["QaDataModule"]


class QaDataModule(TaskDataModule):
    task_kind = QaTask
    teaching_kind = QaTeaching

    def collate(self, examples: list[Record], random: np.random.Generator) -> Arrays:
        arrays = super().collate(examples, random)
        if any("candidates" in example for example in examples):
            arrays["answer_probabilities"] = answer_probabilities(examples, arrays["answers"], arrays["mask"].shape[1])
        return arrays
