"""Word-level sentiment: a polarity for every word, or opinion targets with their polarity."""

from .task import SentimentTask

__all__ = ["SentimentTask"]
