"""What a run hands back."""

from dataclasses import dataclass, field
from typing import Any

from toolkit.data.rows import Scores
from toolkit.model.model import Model


@dataclass
class Outcome:
    """`signal` is the number of the signal that stopped the run, or 0. `run` is what config.json keeps about it."""

    model: Model
    metrics: dict[str, Scores] = field(default_factory=dict)
    run: dict[str, Any] = field(default_factory=dict)
    summary: str = ""
    signal: int = 0
