"""The Lightning data module of sentiment."""

from toolkit.training.datamodule import TaskDataModule

from .._tagging.teaching import TaggerTeaching
from .task import SentimentTask

__all__ = ["SentimentDataModule"]


class SentimentDataModule(TaskDataModule):
    task_kind = SentimentTask
    teaching_kind = TaggerTeaching
