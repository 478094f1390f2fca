"""What the tasks' backends on the native engine have in common. The registry names each task's."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from importlib.util import find_spec
from itertools import pairwise
from threading import current_thread
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from toolkit.config.groups import BackboneSettings
from toolkit.config.process import thread_limit
from toolkit.native.lexicon import look_up, vector_arrays
from toolkit.text.tokenizer import Arrays, Tokenizer

T = TypeVar("T")
R = TypeVar("R")
OwnTask = TypeVar("OwnTask")
# More parts than threads, so that a slow part leaves no core idle for long.
_PARTS_PER_THREAD = 4
_WORKER = "toolkit-engine"


def is_built() -> bool:
    return find_spec("toolkit.native._engine") is not None


def instruction_sets() -> list[str]:
    """Those that this processor has, fastest first."""
    from toolkit.native import _engine

    return _engine.instruction_sets()


class Comparison(NamedTuple):
    """One result on the same input, from the engine and from another runner."""

    name: str
    ours: np.ndarray
    theirs: np.ndarray


class NativeBackend(ABC, Generic[OwnTask]):
    """Runs one head on the engine.

    `weights` are the backbone's and the head's in 8 bits, with the vocabularies' tables. `runner` is the same head on
    ONNX Runtime or torch, which runs any method that the engine lacks.
    """

    #: The kind of head, as binding/ names it.
    head: ClassVar[str]

    def __init__(
        self,
        task: OwnTask,
        tokenizer: Tokenizer,
        weights: Arrays,
        runner: Any,
        instruction_set: str | None = None,
    ) -> None:
        self.task = task
        self.tokenizer = tokenizer
        self.weights = weights
        self.runner = runner
        self.engine = _new_engine(self.head, tokenizer, weights | self.head_arrays(), instruction_set)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process makes its own engine, for its own processor."""
        return type(self), (self.task, self.tokenizer, self.weights, self.runner)

    @classmethod
    def lacks(cls, task: OwnTask, backbone: BackboneSettings) -> str | None:
        """The part of this head that the engine doesn't have, if there is one."""
        return None if backbone.cell == "gru" else f"{backbone.cell} cell"

    @classmethod
    def rearranged(cls, weights: Arrays, backbone: BackboneSettings) -> Arrays:
        """The head's torch weights, cut up as the engine wants them before they are quantized."""
        return weights

    @abstractmethod
    def head_arrays(self) -> Arrays:
        """What the engine needs of the task's settings and state."""

    @abstractmethod
    def compare(self, other: Any, records: list[dict[str, Any]]) -> Iterator[Comparison]:
        """The network's results on these inputs, beside those of another runner."""

    def look_up(self, rows: Iterable[Sequence[str]]) -> None:
        """The engine looks words up itself."""

    def array(self, result: Any) -> np.ndarray:
        return np.asarray(result)

    def map(self, work: Callable[[T], R], batches: Sequence[T]) -> Iterator[R]:
        threads = min(_threads(), len(batches)) if len(batches) > 1 else 1
        if threads == 1:
            return map(work, batches)
        with ThreadPoolExecutor(threads, _WORKER) as pool:
            return iter(list(pool.map(work, batches)))

    def in_parts(self, work: Callable[[slice], list[R]], sizes: Sequence[int], least: int) -> list[R]:
        """`work` on slices of the inputs, side by side, and its results joined. A slice's size is at least `least`."""
        total = sum(sizes)
        if total < 2 * least or _threads() == 1:
            return work(slice(0, len(sizes)))
        count = min(total // least, _PARTS_PER_THREAD * thread_limit())
        cuts = np.searchsorted(np.cumsum(sizes), np.arange(1, count) * total / count).tolist()
        parts = [slice(start, stop) for start, stop in pairwise([0, *cuts, len(sizes)]) if start < stop]
        return [result for results in self.map(work, parts) for result in results]


class NativePooling:
    """The backbone's pooled vector for each row of words. Its engine is made on first use."""

    def __init__(self, tokenizer: Tokenizer, weights: Arrays) -> None:
        self._tokenizer = tokenizer
        self._weights = {name: own for name, own in weights.items() if name.startswith(("backbone.", "lexicon."))}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._tokenizer, self._weights)

    @cached_property
    def _engine(self) -> Any:
        return _new_engine("pooler", self._tokenizer, self._weights)

    def __call__(self, rows: list[list[str]]) -> np.ndarray:
        pooled = np.empty((len(rows), self._weights["backbone.pooling.score.weight"].shape[1]), np.float32)
        self._engine.run("pool", (rows, {"pooled": pooled}))
        return pooled


def _new_engine(head: str, tokenizer: Tokenizer, arrays: Arrays, instruction_set: str | None = None) -> Any:
    from toolkit.native import _engine

    arrays = arrays | vector_arrays(tokenizer) | {"layer_count": integers([tokenizer.settings.layers])}
    return _engine.Engine(head, arrays, partial(look_up, tokenizer), instruction_set or instruction_sets()[0])


def _threads() -> int:
    """A worker starts none of its own."""
    return 1 if current_thread().name.startswith(_WORKER) else thread_limit()


def integers(values: Any) -> np.ndarray:
    return np.ascontiguousarray(values, np.int32)


def floats(values: Any) -> np.ndarray:
    return np.ascontiguousarray(values, np.float32)


def padded(rows: np.ndarray, mask: np.ndarray, filling: float = 0) -> np.ndarray:
    """From the engine's sequences, which lie end to end, to (B, T, ...)."""
    batch = np.full((*mask.shape, *rows.shape[1:]), filling, rows.dtype)
    batch[mask] = rows
    return batch
