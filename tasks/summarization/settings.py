"""What a summarizer learns from the data."""

from dataclasses import dataclass

from .._generation.settings import PairState


@dataclass
class SummarizationState(PairState):
    #: Bytes of the longest summary in training, and of the median one.
    longest: int = 0
    usual: int = 0
