"""Named entities."""

from .task import NerTask

__all__ = ["NerTask"]
