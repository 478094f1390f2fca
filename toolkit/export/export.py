"""Write a model folder that runs on ONNX Runtime, after checking it against the torch model."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from toolkit.data.reading import sample_inputs
from toolkit.data.rows import Record
from toolkit.data.writing import json_bytes
from toolkit.errors import UserError
from toolkit.export.graphs import Recorder, trace
from toolkit.export.quantization import quantize_graph, quantize_rows
from toolkit.model.card import model_card
from toolkit.model.folder import FORMAT_VERSION, ModelFolder, check_writable, tokenizer_files, write_model
from toolkit.model.model import Model
from toolkit.model.network import Network
from toolkit.runtime.onnx_runner import EXTRA, OnnxRunner
from toolkit.runtime.torch_runner import TorchRunner
from toolkit.task import Task
from toolkit.text.tokenizer import Tokenizer

# What prediction, scoring and the readers import. The toolkit itself goes in with --no-deps.
_REQUIREMENTS = """defusedxml numpy onnxruntime openpyxl pillow pyarrow pydantic pyyaml regex rouge-score sacrebleu
safetensors seqeval tokenizers fastapi uvicorn"""
_TOLERANCE = 2e-3
_LEAST_AGREEMENT_IN_8_BITS = 0.98


class _Comparer(TorchRunner):
    """Gives torch's results, and notes how far the graphs' are from them on the same inputs."""

    def __init__(self, network: Network, name: str, other: OnnxRunner) -> None:
        super().__init__(network.backbone, network.head(name))
        self._other = other
        self.pairs: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {}

    def run(self, method: str, inputs: Mapping[str, Any]) -> dict[str, Any]:
        results = super().run(method, inputs)
        theirs = self._other.run(
            method, {k: v if isinstance(v, np.ndarray) else self.array(v) for k, v in inputs.items()}
        )
        for name, result in results.items():
            ours = self.array(result)
            if ours.shape != theirs[name].shape:
                raise ValueError(f"{name} has the shape {theirs[name].shape}, not {ours.shape}")
            if ours.dtype.kind == "f":
                # Far-down log-probabilities and masked scores decide nothing, and are all rounding.
                pair = (np.maximum(side, -20).astype(np.float64).ravel() for side in (ours, theirs[name]))
                self.pairs.setdefault(name, []).append((next(pair), next(pair)))
        return results

    def disagreement(self, int8: bool) -> str | None:
        for name, pairs in self.pairs.items():
            ours, theirs = (np.concatenate(side) for side in zip(*pairs, strict=True))
            if int8:
                agrees = not ours.std() or np.corrcoef(ours, theirs)[0, 1] >= _LEAST_AGREEMENT_IN_8_BITS
            else:
                agrees = np.abs(ours - theirs).max() <= _TOLERANCE * max(np.abs(ours).max(), 1)
            if not agrees:
                return f"its {name} differ from torch's by up to {np.abs(ours - theirs).max():.3g}"
        return None


def _probes(task: Task) -> list[Record]:
    """Inputs of many lengths: the task's sample, or else words."""
    texts = [" ".join(["Ana", "left", "Oslo", "on", "day", f"{n},", "early."] * n) for n in range(1, 17)]
    return sample_inputs(task, 16) or [dict.fromkeys(task.inputs, text) for text in texts]


def _export_head(network: Network, name: str, int8: bool) -> dict[str, bytes]:
    task, tokenizer = network.tasks[name], network.backbone.tokenizer
    probes, recorder = _probes(task), Recorder(network, name)
    several = [{"n_best": n} for n in (2, 3)] if task.prediction_group in ("search", "answers") else [{}, {}]
    traced = Model({name: task}, tokenizer, {name: recorder})
    traced.predict(probes[:4], name, **several[0])
    for probe in probes[4:9]:
        traced.predict([probe], name, **several[0])
    graphs = {}
    for method in recorder.examples:
        try:
            graph = trace(network, name, method, recorder)
        except RuntimeError as error:
            raise UserError(f"Can't export {name}: ONNX can't express its {method} ({str(error)[:200]}).") from None
        if int8:
            # In 8 bits, rounding grows through a ResNet's layers to an eighth of its output, and changes captions.
            graph = quantize_graph(
                graph, method == "step" and task.schema.reads_text, sixteen_bits=not task.schema.reads_text
            )
        graphs[method] = graph

    longer = [
        {
            key: " ".join([value] * 5) if task.schema.reads_text and key in task.inputs else value
            for key, value in p.items()
        }
        for p in probes[:2]
    ]
    try:
        comparer = _Comparer(network, name, OnnxRunner(graphs))
        checked = Model({name: task}, tokenizer, {name: comparer})
        checked.predict(probes[9:], name, **several[1])
        checked.predict(longer, name)
        problem = comparer.disagreement(int8)
    except Exception as error:  # ONNX Runtime's errors share no base class
        problem = str(error)[:300]
    if problem:
        raise UserError(
            f"The export of {name} was not written: on new sizes, {problem}." + " Try it without --int8." * int8
        )
    return graphs


def _requirements() -> str:
    names = _REQUIREMENTS.split()
    return "".join(
        f"{name}=={version(name)}\n" if name in ("tokenizers", "onnxruntime") else f"{name}\n" for name in names
    )


def export(
    model: str | Path, out: str | Path, int8: bool = False, overwrite: bool = False, trust_code: bool = False
) -> None:
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise UserError(f"Export needs onnx and onnxruntime. {EXTRA}")
    source = ModelFolder(model)
    if Path(out).resolve() == source.path.resolve():
        raise UserError("--out is the model's own folder, and its torch weights would be lost. Choose another.")
    check_writable(Path(out), overwrite)
    network = Network.load(source, trust_code)
    if not network.tasks:
        raise UserError(f"{model} holds a backbone and no head, so there is nothing to predict with. Train one first.")
    tokenizer = network.backbone.tokenizer
    if int8:
        tables = (quantize_rows(vectors.table) for vectors in tokenizer.vectors)
        small = [
            replace(old, table=table, scale=scale)
            for old, (table, scale) in zip(tokenizer.vectors, tables, strict=True)
        ]
        tokenizer = Tokenizer(tokenizer.bpe, small, tokenizer.splitter)
    files = tokenizer_files(tokenizer)
    graphs: dict[str, dict[str, str]] = {name: {} for name in network.tasks}
    for name in network.tasks:
        for method, graph in _export_head(network, name, int8).items():
            graphs[name][method] = file = f"graphs/{name}.{method}.onnx"
            files[file] = graph
    config = source.config | {"format_version": FORMAT_VERSION, "runtime": "onnx", "graphs": graphs, "int8": int8}
    files |= {
        "metrics.json": json_bytes(source.metrics()),
        "README.md": model_card(config, source.metrics()).encode("utf-8", "backslashreplace"),
        "requirements.txt": _requirements().encode(),
    }
    write_model(Path(out), config, files, overwrite)
