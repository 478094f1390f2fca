"""Write a model folder that runs without torch, after checking it against the torch model."""

from collections.abc import Mapping
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import numpy as safetensors

from toolkit.backends.agreement import disagreement
from toolkit.backends.onnx_runner import OnnxRunner
from toolkit.backends.torch_runner import TorchRunner
from toolkit.console import log
from toolkit.decoding.predictor import Runner
from toolkit.errors import UserError
from toolkit.export.graphs import Recorder, trace, trace_pooling
from toolkit.export.quantization import SharedWeights, quantize_graph
from toolkit.io.rows import Record
from toolkit.io.writing import json_bytes
from toolkit.model.card import model_card, users_text
from toolkit.model.engine import engine_weights, probe_inputs, why_not_native, with_narrow_vectors
from toolkit.model.folder import check_writable, describe, model_folder, tokenizer_files, write_model
from toolkit.model.loading import SHARED_WEIGHTS
from toolkit.model.model import Model
from toolkit.model.network import Network
from toolkit.native.runner import Comparison, is_built
from toolkit.task import Task
from toolkit.text.tokenizer import Tokenizer

_POOLING_GRAPH = "graphs/pooling.onnx"


class Comparer(TorchRunner):
    """Gives torch's results, and keeps another runner's on the same inputs beside them."""

    def __init__(self, network: Network, name: str, other: Runner) -> None:
        super().__init__(network.backbone, network.head(name))
        self._other = other
        self.comparisons: list[Comparison] = []

    def run(self, method: str, inputs: Mapping[str, Any]) -> dict[str, Any]:
        results = super().run(method, inputs)
        arrays = {name: value if isinstance(value, np.ndarray) else self.array(value) for name, value in inputs.items()}
        exported = self._other.run(method, arrays)
        self.comparisons += [Comparison(name, exported[name], self.array(result)) for name, result in results.items()]
        return results


def export(
    model: str | Path, out: str | Path, int8: bool = False, overwrite: bool = False, trust_code: bool = False
) -> None:
    for package in ("onnx", "onnxruntime"):  # so that a missing one shows before any work
        import_module(package)
    source = model_folder(model)
    if Path(out).resolve() == source.path.resolve():
        raise UserError("--out is the model's own folder, and its torch weights would be lost. Choose another.")
    check_writable(Path(out), overwrite)
    network = Network.load(source, trust_code)
    if not network.tasks:
        raise UserError(f"{model} holds a backbone and no head, so there is nothing to predict with. Train one first.")

    # Every head gets ONNX graphs. In 8 bits they also stand in where the native engine isn't built.
    config = source.config.copy()
    config |= describe(network.backbone.tokenizer, network.backbone.settings, network.tasks)
    config.update(runtime="onnx", native=[], int8=int8, graphs={})
    config["run"] = source.run_facts() | {"held_out": {}}  # those records stay behind
    files: dict[str, bytes] = {}
    for name in network.tasks:
        graphs = _head_graphs(network, name, int8)
        config["graphs"][name] = {method: f"graphs/{name}.{method}.onnx" for method in graphs}
        files |= {config["graphs"][name][method]: graph for method, graph in graphs.items()}
    config["pooling_graph"] = _POOLING_GRAPH
    pooling = trace_pooling(network.backbone)
    files[_POOLING_GRAPH] = quantize_graph(pooling) if int8 else pooling

    tokenizer = network.backbone.tokenizer
    if int8:
        tokenizer = with_narrow_vectors(tokenizer)
        _add_native(network, tokenizer, config, files)
    files |= tokenizer_files(tokenizer) | {
        "metrics.json": json_bytes(source.metrics()),
        "README.md": model_card(config, source.metrics()).encode("utf-8", "backslashreplace"),
    }
    write_model(Path(out), config, files, overwrite)
    for name in network.tasks:
        log.info(f"{name} runs on {_runtime(network, name, int8)}.")
    if stored := users_text(config):
        log.info(f"Whoever gets this folder can read {', and '.join(stored)}.")


def _lengthened(probe: Record, task: Task) -> Record:
    return probe | {name: " ".join([probe[name]] * 5) for name in task.inputs if task.schema.reads_text}


def _several(task: Task, outputs: int) -> dict[str, Any]:
    options = fields(task.groups()[task.prediction_group]) if task.prediction_group else ()
    return {"n_best": outputs} if any(option.name == "n_best" for option in options) else {}


def _head_graphs(network: Network, name: str, int8: bool) -> dict[str, bytes]:
    task = network.tasks[name]
    probes = probe_inputs(task)
    recorder = Recorder(network, name)
    traced = Model(
        {name: task}, network.backbone.tokenizer, {name: task.backend_type(recorder, network.backbone.tokenizer)}
    )
    traced.predict(probes[:4], name, **_several(task, 2))
    for probe in probes[4:9]:
        traced.predict([probe], name, **_several(task, 2))

    graphs = {}
    for method in recorder.examples:
        try:
            graphs[method] = trace(network, name, method, recorder)
        except RuntimeError as error:
            raise UserError(f"Can't export {name}: ONNX can't express its {method} ({str(error)[:200]}).") from None
        if int8:
            # In 8 bits, rounding grows through a ResNet's layers to an eighth of its output, and changes captions.
            reads_text = task.schema.reads_text
            whole_products = method == "step" and reads_text and _why_not_native(network, name) is not None
            graphs[method] = quantize_graph(graphs[method], whole_products, sixteen_bits=not reads_text)
    _check_graphs(network, name, graphs, probes[9:] or probes, int8)
    return graphs


def _check_graphs(network: Network, name: str, graphs: dict[str, bytes], probes: list[Record], int8: bool) -> None:
    task = network.tasks[name]
    comparer = Comparer(network, name, OnnxRunner(graphs))
    checked = Model(
        {name: task}, network.backbone.tokenizer, {name: task.backend_type(comparer, network.backbone.tokenizer)}
    )
    try:
        checked.predict(probes, name, **_several(task, 3))
        checked.predict([_lengthened(probe, task) for probe in probes[:2]], name)
        problem = disagreement(comparer.comparisons, int8)
    except Exception as error:  # ONNX Runtime's errors share no base class
        problem = str(error)[:300]
    if problem:
        remedy = " Try it without --int8." if int8 else ""
        raise UserError(f"The export of {name} was not written: on new sizes, {problem}.{remedy}")


def _add_native(network: Network, tokenizer: Tokenizer, config: dict[str, Any], files: dict[str, bytes]) -> None:
    """Add the engine's weights to the folder's graphs, and move the graphs' own into the same file."""
    native = [name for name in network.tasks if not _why_not_native(network, name)]
    weights = engine_weights(network.arrays(), network.tasks, tokenizer, native) if native else {}
    if native and is_built() and network.fastest_model()[1] is None:
        raise UserError("The export was not written, as the native engine disagrees with torch. Try it without --int8.")
    config |= {"runtime": "native" if native else "onnx", "native": native, "shared_weights": {}}
    shared = SharedWeights(weights)
    for file, graph in files.items():
        files[file], config["shared_weights"][file] = shared.take_from(graph)
    files[SHARED_WEIGHTS] = safetensors.save(shared.arrays)


def _why_not_native(network: Network, name: str) -> str | None:
    return why_not_native(network.tasks[name], network.backbone.settings)


def _runtime(network: Network, name: str, int8: bool) -> str:
    reason = _why_not_native(network, name)
    if not int8:
        return "ONNX Runtime" if reason else "ONNX Runtime. With --int8 it would run on the native engine, much faster"
    if reason:
        return f"ONNX Runtime, since {reason}"
    return "the native engine" if is_built() else "the native engine where that is built, and here on ONNX Runtime"
