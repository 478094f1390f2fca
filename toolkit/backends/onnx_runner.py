"""Runs an exported head on ONNX Runtime."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from toolkit.config.process import thread_limit
from toolkit.text.tokenizer import Arrays

T = TypeVar("T")
R = TypeVar("R")
# Beyond eight, threads would mostly wait for Python.
_MOST_WORKERS = 8


class _Session:
    def __init__(self, graph: bytes, weights: Arrays, threads: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = threads
        # Each graph has its own threads, and those of an idle one must not spin against the one at work.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._weights = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in weights.values()]
        if weights:
            options.add_external_initializers(list(weights), self._weights)
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._inputs = [port.name for port in self._session.get_inputs()]
        self._outputs = [port.name for port in self._session.get_outputs()]

    def __call__(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        results = self._session.run(self._outputs, {name: inputs[name] for name in self._inputs})
        return {name.removeprefix("out_"): result for name, result in zip(self._outputs, results, strict=True)}


class OnnxRunner:
    """`graphs` holds the ONNX model of each method, and `weights` those of its initializers that it doesn't hold.

    One batch is spread over all cores. Many batches get a core each, which also overlaps their small steps and Python.
    """

    def __init__(self, graphs: Mapping[str, bytes], weights: Mapping[str, Arrays] | None = None) -> None:
        self._graphs = graphs
        self._weights = weights or {}
        self._sessions: dict[tuple[str, int], _Session] = {}
        self._opening = threading.Lock()
        self._thread = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        """Sessions can't be pickled, so another process makes its own from the graphs."""
        return type(self), (self._graphs, self._weights)

    def open(self) -> None:
        """Read the graphs now, and not on their first use."""
        for method in self._graphs:
            self._session(method, thread_limit())

    def _session(self, method: str, threads: int) -> _Session:
        with self._opening:
            if (method, threads) not in self._sessions:
                self._sessions[method, threads] = _Session(self._graphs[method], self._weights.get(method, {}), threads)
            return self._sessions[method, threads]

    def run(self, method: str, inputs: Mapping[str, Any]) -> dict[str, Any]:
        is_worker = getattr(self._thread, "is_worker", False)
        return self._session(method, 1 if is_worker else thread_limit())(inputs)

    def array(self, result: Any) -> np.ndarray:
        return np.asarray(result)

    def map(self, work: Callable[[T], R], batches: Sequence[T]) -> Iterator[R]:
        workers = min(thread_limit(), _MOST_WORKERS)
        if workers == 1 or len(batches) <= workers:
            yield from map(work, batches)
            return
        with ThreadPoolExecutor(workers, "batch", setattr, (self._thread, "is_worker", True)) as pool:
            yield from pool.map(work, batches)
