"""How a task reaches its head, whatever runs it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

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


class Backend:
    """What a task computes with. One is chosen for each head, when the model is loaded.

    A task's `backend_type` adds the steps that it needs, written for any runner. The native engine's subclass of that
    does the same steps in C.
    """

    def __init__(self, runner: Runner, tokenizer: Tokenizer) -> None:
        self.runner = runner
        self.tokenizer = tokenizer

    def run(self, method: str, inputs: Mapping[str, Any]) -> dict[str, Any]:
        return self.runner.run(method, inputs)

    def array(self, result: Any) -> np.ndarray:
        return self.runner.array(result)

    def map(self, work: Callable[[T], R], batches: Sequence[T]) -> Iterator[R]:
        return self.runner.map(work, batches)

    def encode(self, arrays: Arrays) -> Arrays:
        """Run the head's `encode`, from arrays to arrays."""
        return {name: self.array(value) for name, value in self.run("encode", arrays).items()}

    def look_up(self, rows: Iterable[Sequence[str]]) -> None:
        """Look these words up in one call, ahead of the batches that hold them."""
        self.tokenizer.learn_words(rows)


B = TypeVar("B", bound=Backend)


@dataclass(frozen=True)
class Predictor(Generic[B]):
    """What `Task.predict` works with. `explain` asks for attention weights, under the record's key `attention`."""

    backend: B
    explain: bool = False
    #: What scores less will be left out, so it must displace nothing.
    min_score: float = 0.0

    @property
    def tokenizer(self) -> Tokenizer:
        return self.backend.tokenizer

    def encode(self, arrays: Arrays) -> Arrays:
        return self.backend.encode(arrays)
