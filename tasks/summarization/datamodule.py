"""The Lightning data module of summarization."""

from toolkit.training.datamodule import TaskDataModule

from . import SummarizationTask

__all__ = ["SummarizationDataModule"]


class SummarizationDataModule(TaskDataModule):
    task_kind = SummarizationTask
