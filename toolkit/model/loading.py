"""`toolkit.load`: a model folder, on the runtime that it is for."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import numpy as safetensors

from toolkit.backends.native_runner import native_backend_type, weights_of_head
from toolkit.backends.onnx_runner import OnnxRunner
from toolkit.console import log
from toolkit.decoding.predictor import Backend
from toolkit.errors import UserError, choices, shorten
from toolkit.model.engine import engine_model, why_not_native
from toolkit.model.folder import WEIGHTS, ModelFolder, model_folder
from toolkit.model.model import Model
from toolkit.native.runner import NativePooling, is_built
from toolkit.task import Task
from toolkit.text.tokenizer import Arrays, Tokenizer

RUNTIMES = ("native", "onnx", "torch")
# The weights of an export in 8 bits, for the native engine and the ONNX graphs alike.
SHARED_WEIGHTS = "int8.safetensors"
NOT_BUILT = (
    "The native engine isn't built, so this model runs on ONNX Runtime, which is slower. "
    "Install the toolkit again with a C compiler."
)


def load(folder: str | Path, trust_code: bool = False, device: str | None = None, runtime: str | None = None) -> Model:
    """Open a model folder, a shipped backbone by its name, or `hf:USER/MODEL`.

    `trust_code` allows importing the module of a user's own task. A `device` is one of torch's. `runtime` is by default
    the one that the folder names.
    """
    if runtime not in (None, *RUNTIMES):
        raise UserError(f"There is no runtime {shorten(runtime)}. {choices(str(runtime), RUNTIMES)}")
    stored = model_folder(folder)
    if runtime == "native" and not is_built():
        raise UserError("The native engine isn't built. Install the toolkit again with a C compiler.")
    if stored.is_export and runtime != "torch":
        if device not in (None, "cpu"):
            raise UserError("An exported model runs on the CPU. Leave --device out.")
        return _load_export(stored, trust_code, runtime)
    if runtime == "onnx":
        raise UserError(f"{folder} has no ONNX graphs. Make a folder that has them with `export`.")
    if runtime == "native" and device not in (None, "cpu"):
        raise UserError("The native engine runs on the CPU. Leave --device or --runtime out.")
    if runtime == "native" or (not runtime and not device and stored.runtime == "native" and is_built()):
        return _load_native(stored, trust_code)
    return _load_torch(stored, trust_code, device or "cpu")


def _load_native(folder: ModelFolder, trust_code: bool) -> Model:
    tasks = folder.tasks(trust_code)
    tokenizer = folder.tokenizer()
    weights = folder.weights()
    reasons = {name: why_not_native(task, tokenizer.settings) for name, task in tasks.items()}
    if tasks and all(reasons.values()):
        raise UserError(f"Leave --runtime out: {next(iter(reasons.values()))}.")
    with folder.reading(WEIGHTS):
        return engine_model(weights, tasks, tokenizer, [name for name in tasks if not reasons[name]], _network_of)


def _network_of(weights: Arrays, tasks: Mapping[str, Task], tokenizer: Tokenizer) -> Any:
    from toolkit.model.network import Network

    return Network.of_weights(weights, tasks, tokenizer)


def _load_torch(folder: ModelFolder, trust_code: bool, device: str) -> Model:
    from toolkit.model.network import Network

    network = Network.load(folder, trust_code)
    try:
        return network.to(device).model()
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"Can't use the device {device!r} ({str(error)[:120]}). Try --device cpu.") from None


def _load_export(folder: ModelFolder, trust_code: bool, runtime: str | None) -> Model:
    tasks = folder.tasks(trust_code)
    tokenizer = folder.tokenizer()
    with folder.reading(SHARED_WEIGHTS) as file:
        # Not mapped, so that Windows can still replace the file.
        weights = safetensors.load(file.read_bytes()) if "shared_weights" in folder.config else {}
    with folder.reading("config.json"):
        native = [] if runtime == "onnx" else list(folder.config.get("native", ()))
    if runtime == "native" and not native:
        raise UserError(f"{folder.path} runs on ONNX Runtime alone. For the native engine, export it with --int8.")
    if native and not is_built():
        log.warning(NOT_BUILT)
        native = []

    backends: dict[str, Backend] = {}
    for index, (name, task) in enumerate(tasks.items()):
        with folder.reading(f"the graphs of {name}"):
            graphs = _graphs(folder, folder.config["graphs"][name], weights)
            backend_type = native_backend_type(task) if name in native else None
            if backend_type is None:
                graphs.open()
                backends[name] = task.backend_type(graphs, tokenizer)
                continue
        with folder.reading(SHARED_WEIGHTS):
            own = weights_of_head(weights, index)
            backends[name] = backend_type(task, tokenizer, own, graphs)
    if native:
        return Model(tasks, tokenizer, backends, NativePooling(tokenizer, weights))
    if "pooling_graph" not in folder.config:
        return Model(tasks, tokenizer, backends)
    with folder.reading("the graph that embeds texts"):
        pooling = _graphs(folder, {"pool": folder.config["pooling_graph"]}, weights)
    return Model(tasks, tokenizer, backends, partial(_pooled_by_graph, pooling, tokenizer))


def _pooled_by_graph(runner: OnnxRunner, tokenizer: Tokenizer, rows: list[list[str]]) -> np.ndarray:
    return np.asarray(runner.run("pool", tokenizer.by_word(rows))["pooled"])


def _graphs(folder: ModelFolder, files: Mapping[str, str], weights: Arrays) -> OnnxRunner:
    graphs = {}
    initializers = {}
    for method, file in files.items():
        graphs[method] = folder.file(file).read_bytes()
        shared = folder.config.get("shared_weights", {}).get(file, {})
        initializers[method] = {initializer: weights[name] for initializer, name in shared.items()}
    return OnnxRunner(graphs, initializers)
