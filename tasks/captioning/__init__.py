"""Image captioning."""

from .task import CaptioningTask

__all__ = ["CaptioningTask"]
