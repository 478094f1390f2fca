"""A head's methods as ONNX graphs, traced from the calls that its task really makes."""

import io
import warnings
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from toolkit.backends.torch_runner import TorchRunner
from toolkit.model.network import Network
from toolkit.nn import Batch, Encoder


class Recorder(TorchRunner):
    """Keeps an example of each method's input, and which axes were ever seen to differ."""

    def __init__(self, network: Network, name: str) -> None:
        super().__init__(network.backbone, network.head(name))
        self.examples: dict[str, dict[str, Tensor]] = {}
        self.outputs: dict[str, list[str]] = {}
        self.free_axes: dict[str, dict[str, set[int]]] = {}

    def run(self, method: str, inputs: Mapping[str, Any]) -> dict[str, Any]:
        results = super().run(method, inputs)
        tensors = {name: torch.as_tensor(value).clone() for name, value in inputs.items()}
        example = self.examples.setdefault(method, tensors)
        free = self.free_axes.setdefault(method, {})
        for name, tensor in tensors.items():
            differing = (axis for axis, size in enumerate(tensor.shape) if size != example[name].size(axis))
            free.setdefault(name, set()).update(differing)
        # An axis of size 1 can be traced as a broadcast, so the example should have as few of them as may be.
        if _ones(tensors) < _ones(example):
            self.examples[method] = tensors
        self.outputs[method] = list(results)
        return results


def _ones(tensors: Mapping[str, Tensor]) -> int:
    return sum(list(tensor.shape).count(1) for tensor in tensors.values())


class _Method(nn.Module):
    """A head's method, with tensors in a row for its dictionaries."""

    def __init__(self, backbone: Encoder, head: nn.Module, method: str, inputs: list[str]) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = head
        self.method = method
        self.inputs = inputs

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        batch = dict(zip(self.inputs, tensors, strict=True))
        return tuple(getattr(self.head, self.method)(self.backbone, batch).values())


class _Pooling(nn.Module):
    def pool(self, backbone: Encoder, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {"pooled": backbone(Batch.of(batch)).pooled}


def trace(network: Network, name: str, method: str, seen: Recorder) -> bytes:
    example = seen.examples[method]
    module = _Method(network.backbone, network.head(name), method, list(example))
    return _traced(module, example, seen.free_axes[method], seen.outputs[method])


def trace_pooling(backbone: Encoder) -> bytes:
    """The graph behind `Model.embed`."""
    arrays = backbone.tokenizer.by_text(["Ana left Oslo", "Hello"])
    example = {name: torch.from_numpy(array) for name, array in arrays.items()}
    module = _Method(backbone, _Pooling(), "pool", list(example))
    return _traced(module, example, {name: {0, 1} for name in example}, ["pooled"])


def _traced(module: _Method, example: dict[str, Tensor], free_axes: dict[str, set[int]], results: list[str]) -> bytes:
    outputs = [f"out_{result}" for result in results]
    axes = {name: {axis: f"{name}_{axis}" for axis in free} for name, free in free_axes.items()}
    content: Any = io.BytesIO()
    # The tracer warns of every size that it reads. The export is checked on other sizes afterwards.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            module.eval(),
            tuple(example.values()),
            content,
            input_names=list(example),
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=18,
            dynamo=False,
        )
    return _with_free_outputs(content.getvalue(), outputs)


def _with_free_outputs(content: bytes, names: list[str]) -> bytes:
    """The tracer writes down the sizes that it saw, which ONNX Runtime would hold later calls to."""
    import onnx

    model = onnx.load_from_string(content)
    for output, name in zip(model.graph.output, names, strict=True):
        if output.name != name:  # an output that was folded to a constant has lost its name
            model.graph.node.append(onnx.helper.make_node("Identity", [output.name], [name]))
            output.name = name
        for axis in output.type.tensor_type.shape.dim:
            axis.Clear()
    del model.graph.value_info[:]
    return bytes(model.SerializeToString())
