"""The Lightning data module of summarization."""

from .._generation.datamodule import GeneratingDataModule
from .task import SummarizationTask
from .teaching import SummarizationTeaching

__all__ = ["SummarizationDataModule"]


class SummarizationDataModule(GeneratingDataModule):
    task_kind = SummarizationTask
    teaching_kind = SummarizationTeaching
