"""The Lightning data module of ner."""

from toolkit.training.datamodule import TaskDataModule

from .._tagging.teaching import TaggerTeaching
from .task import NerTask

__all__ = ["NerDataModule"]


class NerDataModule(TaskDataModule):
    task_kind = NerTask
    teaching_kind = TaggerTeaching
