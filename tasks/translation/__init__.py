"""Translation."""

from .task import TranslationTask

__all__ = ["TranslationTask"]
