"""The Lightning data module of ner."""

from toolkit.training.datamodule import TaskDataModule

from .._tagging.distillation import TaggerDistillation
from .task import NerTask

__all__ = ["NerDataModule"]


class NerDataModule(TaskDataModule):
    task_kind = NerTask
    distillation_kind = TaggerDistillation
