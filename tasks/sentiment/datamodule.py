"""The Lightning data module of sentiment."""

from toolkit.training.datamodule import TaskDataModule

from .._tagging.distillation import TaggerDistillation
from .task import SentimentTask

__all__ = ["SentimentDataModule"]


class SentimentDataModule(TaskDataModule):
    task_kind = SentimentTask
    distillation_kind = TaggerDistillation
