"""Summarization."""

from .task import SummarizationTask

__all__ = ["SummarizationTask"]
