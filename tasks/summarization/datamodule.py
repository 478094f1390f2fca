"""The Lightning data module of summarization."""

from toolkit.generation.datamodule import GeneratingDataModule

from . import SummarizationTask

__all__ = ["SummarizationDataModule"]


class SummarizationDataModule(GeneratingDataModule):
    task_kind = SummarizationTask
