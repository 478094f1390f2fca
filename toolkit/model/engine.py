"""A model folder on the native engine. Its torch weights are cut to 8 bits as it loads, with no torch."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from threading import Lock
from typing import Any

import numpy as np

from toolkit.backends.native_runner import head_prefix, native_backend_type, weights_of_head
from toolkit.config.groups import BackboneSettings
from toolkit.decoding.predictor import Backend
from toolkit.io.records import sample_inputs
from toolkit.io.rows import Record
from toolkit.model.model import Model
from toolkit.native.lexicon import vocabulary_arrays
from toolkit.native.runner import NativePooling
from toolkit.native.weights import quantize_rows, quantize_weights
from toolkit.task import Task
from toolkit.text.tokenizer import Arrays, Tokenizer


def why_not_native(task: Task, backbone: BackboneSettings) -> str | None:
    backend_type = native_backend_type(task)
    if backend_type is None:
        return "the native engine has no head for this task"
    lacking = backend_type.lacks(task, backbone)
    return lacking and f"the native engine has no {lacking}"


def engine_weights(weights: Arrays, tasks: Mapping[str, Task], tokenizer: Tokenizer, names: list[str]) -> Arrays:
    """From a network's weights to the backbone's and these heads' in 8 bits, with the vocabularies' tables."""
    kept = {name: array for name, array in weights.items() if name.startswith("backbone.")}
    for index, (name, task) in enumerate(tasks.items()):
        backend_type = native_backend_type(task)
        if backend_type and name in names:
            prefix = head_prefix(index)
            own = {key.removeprefix(prefix): array for key, array in weights.items() if key.startswith(prefix)}
            kept |= {prefix + key: array for key, array in backend_type.rearranged(own, tokenizer.settings).items()}
    return quantize_weights(kept) | vocabulary_arrays(tokenizer)


def with_narrow_vectors(tokenizer: Tokenizer) -> Tokenizer:
    """The same tokenizer, with its tables of vectors in 8 bits or fewer."""
    if all(source.scale is not None for source in tokenizer.vectors):
        return tokenizer
    vectors = []
    for source in tokenizer.vectors:
        if source.scale is None:
            table, scale = quantize_rows(source.table)
            source = replace(source, table=table, scale=scale)
        vectors.append(source)
    return Tokenizer(tokenizer.bpe, vectors, tokenizer.settings)


def probe_inputs(task: Task) -> list[Record]:
    """Inputs of many lengths, to compare two runtimes on: the task's sample, or else words."""
    texts = [" ".join(["Ana", "left", "Oslo", "on", "day", f"{n},", "early."] * n) for n in range(1, 17)]
    return sample_inputs(task, 16) or [dict.fromkeys(task.inputs, text) for text in texts]


def engine_model(
    weights: Arrays, tasks: Mapping[str, Task], tokenizer: Tokenizer, names: list[str], network_of: Callable[..., Any]
) -> Model:
    """The heads of these `names` run on the engine. Any others, and `Model.network`, load torch when first used."""
    network = _LazyNetwork(partial(network_of, weights, tasks, tokenizer))
    narrow = with_narrow_vectors(tokenizer)
    quantized = engine_weights(weights, tasks, tokenizer, names)
    backends: dict[str, Backend] = {}
    for index, (name, task) in enumerate(tasks.items()):
        on_torch = _LazyTorchRunner(network, name)
        if name in names and (backend_type := native_backend_type(task)):
            backends[name] = backend_type(task, narrow, weights_of_head(quantized, index), on_torch)
        else:
            backends[name] = task.backend_type(on_torch, narrow)
    return Model(tasks, narrow, backends, NativePooling(narrow, quantized), network)


class _LazyNetwork:
    def __init__(self, build: Callable[[], Any]) -> None:
        self._build = build
        self._network: Any = None
        self._building = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._build,)

    def __call__(self) -> Any:
        with self._building:
            if self._network is None:
                self._network = self._build()
        return self._network


class _LazyTorchRunner:
    def __init__(self, network: _LazyNetwork, name: str) -> None:
        self._network = network
        self._name = name

    def run(self, method: str, inputs: Mapping[str, Any]) -> dict[str, Any]:
        return dict(self._network().runner(self._name).run(method, inputs))

    def array(self, result: Any) -> np.ndarray:
        return np.asarray(result.cpu())

    def map(self, work: Any, batches: Any) -> Iterator[Any]:
        return map(work, batches)
