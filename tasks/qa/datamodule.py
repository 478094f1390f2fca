"""The Lightning data module of qa."""

from toolkit.training.datamodule import TaskDataModule

from .distillation import QaDistillation
from .task import QaTask

__all__ = ["QaDataModule"]


class QaDataModule(TaskDataModule):
    task_kind = QaTask
    distillation_kind = QaDistillation
