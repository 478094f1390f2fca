"""Runs an exported head."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from toolkit.errors import UserError

T = TypeVar("T")
R = TypeVar("R")
EXTRA = 'Install the toolkit with its "export" extra: pip install ".[export]" in its folder.'
# Beyond eight, threads would mostly wait for Python.
_WORKERS = min(os.cpu_count() or 1, 8)


class _Graph:
    """`threads` is 0 for one on each core."""

    def __init__(self, content: bytes, threads: int) -> None:
        try:
            import onnxruntime
        except ImportError:
            raise UserError(f"An exported model needs onnxruntime. {EXTRA}") from None
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 3, threads
        # Each graph has its own threads, and those of an idle one must not spin against the one at work.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        self._inputs = [port.name for port in self._session.get_inputs()]
        self._outputs = [port.name for port in self._session.get_outputs()]

    def __call__(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        results = self._session.run(self._outputs, {name: inputs[name] for name in self._inputs})
        return {name.removeprefix("out_"): result for name, result in zip(self._outputs, results, strict=True)}


class OnnxRunner:
    """`graphs` holds the ONNX model of each method.

    One batch is spread over all cores. Many batches get a core each, which also overlaps their small steps and Python.
    """

    def __init__(self, graphs: Mapping[str, bytes]) -> None:
        self._contents, self._thread = graphs, threading.local()
        self._on_all_cores = {method: _Graph(content, 0) for method, content in graphs.items()}
        self._on_one_core: dict[str, _Graph] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Sessions can't be pickled, so another process makes its own from the graphs."""
        return type(self), (self._contents,)

    def run(self, method: str, inputs: Mapping[str, Any]) -> dict[str, Any]:
        return getattr(self._thread, "graphs", self._on_all_cores)[method](inputs)

    def array(self, result: Any) -> np.ndarray:
        return np.asarray(result)

    def map(self, work: Callable[[T], R], batches: Sequence[T]) -> Iterator[R]:
        if _WORKERS == 1 or len(batches) <= _WORKERS:
            yield from map(work, batches)
            return
        self._on_one_core = self._on_one_core or {name: _Graph(content, 1) for name, content in self._contents.items()}
        with ThreadPoolExecutor(_WORKERS, "batch", setattr, (self._thread, "graphs", self._on_one_core)) as pool:
            yield from pool.map(work, batches)
