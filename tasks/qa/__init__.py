"""Question answering: a span of the context, or no answer."""

from .task import QaTask

__all__ = ["QaTask"]
