"""How a task reaches its head, whatever runs it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from toolkit.text.tokenizer import Arrays, Tokenizer

T = TypeVar("T")
R = TypeVar("R")


class Runner(Protocol):
    """Calls a head's methods, in torch or in ONNX Runtime."""

    def run(self, method: str, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Results may stay on a GPU. They can be indexed with arrays and passed to another call."""

    def array(self, result: Any) -> np.ndarray: ...

    def map(self, work: Callable[[T], R], batches: Sequence[T]) -> Iterator[R]:
        """`work` on each batch, in order. It may run in several threads at once."""


@dataclass(frozen=True)
class Predictor:
    """What `Task.predict` works with. `explain` asks for attention weights, under the record's key `attention`."""

    tokenizer: Tokenizer
    runner: Runner
    explain: bool = False
    #: What scores less will be left out, so it must displace nothing.
    min_score: float = 0.0

    def encode(self, arrays: Arrays) -> Arrays:
        """Run the head's `encode`, from arrays to arrays."""
        return {name: self.runner.array(value) for name, value in self.runner.run("encode", arrays).items()}
