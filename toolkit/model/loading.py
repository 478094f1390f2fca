"""`toolkit.load`: a model folder, on the runtime that it is for."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import numpy as safetensors

from toolkit.console import log
from toolkit.decoding.predictor import Runner
from toolkit.errors import UserError
from toolkit.model.folder import ModelFolder
from toolkit.model.model import Model
from toolkit.native.runner import is_built
from toolkit.runtime.native_runner import native_runner_type, weights_of_head
from toolkit.runtime.onnx_runner import OnnxPooling, OnnxRunner
from toolkit.text.tokenizer import Arrays

# The weights of an export in 8 bits, for the native engine and the ONNX graphs alike.
SHARED_WEIGHTS = "int8.safetensors"
NOT_BUILT = (
    "The native engine isn't built, so this model runs on ONNX Runtime, which is slower. "
    "Install the toolkit again with a C compiler."
)


def load(folder: str | Path, trust_code: bool = False, device: str = "cpu") -> Model:
    """Open a model folder. `trust_code` allows importing the module of a user's own task."""
    stored = ModelFolder(folder)
    if stored.runtime == "torch":
        return _load_torch(stored, trust_code, device)
    if device != "cpu":
        raise UserError("An exported model runs on the CPU. Leave --device out.")
    return _load_export(stored, trust_code)


def _load_torch(folder: ModelFolder, trust_code: bool, device: str) -> Model:
    from toolkit.model.network import Network

    network = Network.load(folder, trust_code)
    try:
        return network.to(device).model()
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"Can't use the device {device!r} ({str(error)[:120]}). Try --device cpu.") from None


def _load_export(folder: ModelFolder, trust_code: bool) -> Model:
    tasks = folder.tasks(trust_code)
    tokenizer = folder.tokenizer()
    with folder.reading(SHARED_WEIGHTS) as file:
        # Not mapped, so that Windows can still replace the file.
        weights = safetensors.load(file.read_bytes()) if "shared_weights" in folder.config else {}
    with folder.reading("config.json"):
        native = list(folder.config.get("native", ()))
    if native and not is_built():
        log.warning(NOT_BUILT)
        native = []

    runners: dict[str, Runner] = {}
    for index, (name, task) in enumerate(tasks.items()):
        with folder.reading(f"the graphs of {name}"):
            runners[name] = graphs = _graphs(folder, folder.config["graphs"][name], weights)
            runner_type = native_runner_type(task) if name in native else None
            if runner_type is None:
                graphs.open()
                continue
        with folder.reading(SHARED_WEIGHTS):
            own = weights_of_head(weights, index)
            runners[name] = runner_type(task, tokenizer, folder.backbone_settings(), own, graphs)
    if "pooling_graph" not in folder.config:
        return Model(tasks, tokenizer, runners)
    with folder.reading("the graph that embeds texts"):
        pooling = OnnxPooling(_graphs(folder, {"pool": folder.config["pooling_graph"]}, weights))
    return Model(tasks, tokenizer, runners, pool=pooling)


def _graphs(folder: ModelFolder, files: Mapping[str, str], weights: Arrays) -> OnnxRunner:
    graphs = {}
    initializers = {}
    for method, file in files.items():
        graphs[method] = folder.file(file).read_bytes()
        shared = folder.config.get("shared_weights", {}).get(file, {})
        initializers[method] = {initializer: weights[name] for initializer, name in shared.items()}
    return OnnxRunner(graphs, initializers)
