"""Text classification: one label for each text, or several."""

from .task import ClassificationTask

__all__ = ["ClassificationTask"]
