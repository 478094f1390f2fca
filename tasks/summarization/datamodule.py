"""The Lightning data module of summarization."""

from .._generation.datamodule import GeneratingDataModule
from .distillation import SummarizationDistillation
from .task import SummarizationTask

__all__ = ["SummarizationDataModule"]


class SummarizationDataModule(GeneratingDataModule):
    task_kind = SummarizationTask
    distillation_kind = SummarizationDistillation
