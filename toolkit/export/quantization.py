"""The weights of `export --int8`: in 8 bits, and stored once for all graphs and the native engine."""

from hashlib import sha256
from typing import Any

import numpy as np

from toolkit.native.weights import quantize_matrix, quantize_rows
from toolkit.text.tokenizer import Arrays

_SMALLEST_QUANTIZED = 1024
# Inputs get 7 bits: without VNNI, x86 adds two products in 16 bits, and 2 × 127 × 127 just fits.
_INPUT_STEPS = 63
_INPUT_ZERO = 64
_CONSTANTS = {
    "int8.last_axis": np.array([-1]),
    "int8.least": np.array(1e-12, np.float32),
    "int8.step": np.array(1 / _INPUT_STEPS, np.float32),
    "int8.zero": np.array(_INPUT_ZERO, np.uint8),
}
_SMALLEST_SHARED = 1024


def quantize_graph(content: bytes, whole_products: bool = False, sixteen_bits: bool = False) -> bytes:
    """Large weights stored in 8 bits, and widened once on loading. With `whole_products`, matrices stay narrow."""
    import onnx
    from onnx import helper, numpy_helper

    model = onnx.load_from_string(content)
    graph = model.graph
    for node in [node for node in graph.node if node.op_type == "Constant" and node.attribute[0].name == "value"]:
        node.attribute[0].t.name = node.output[0]
        graph.initializer.append(node.attribute[0].t)
        graph.node.remove(node)
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    large = [name for name, weights in stored.items() if _is_large(weights)]
    stored |= _CONSTANTS
    nodes = []
    for node in graph.node:
        if whole_products and node.op_type == "MatMul" and (name := node.input[1]) in large and stored[name].ndim == 2:
            whole, scale = quantize_rows(stored[name].T)
            stored |= {f"{name}.columns": whole.T, f"{name}.column_scale": scale[:, 0]}
            nodes += _whole_product(node.input[0], name, node.output[0])
        else:
            nodes.append(node)
    used = {name for node in nodes for name in node.input}
    factors = {node.input[1] for node in nodes if node.op_type == "MatMul"}
    widening = []
    for name in filter(used.__contains__, large):
        weights = stored.pop(name)
        if sixteen_bits:
            stored[f"{name}.half"] = weights.astype(np.float16)
            widening.append(helper.make_node("Cast", [f"{name}.half"], [name], to=onnx.TensorProto.FLOAT))
            continue
        # A matrix is stored as the native engine stores it, a row for each output, so that the two can share it.
        turned = name in factors and weights.ndim == 2
        quantize = quantize_matrix if weights.ndim == 2 else quantize_rows
        stored[f"{name}.int8"], stored[f"{name}.scale"] = quantize(weights.T if turned else weights)
        widening += _widened(name, turned)
    used |= {name for node in widening for name in node.input} | {output.name for output in graph.output}
    kept = [numpy_helper.from_array(weights, name) for name, weights in stored.items() if name in used]
    graph.CopyFrom(helper.make_graph(widening + nodes, graph.name, graph.input, graph.output, kept))
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return bytes(model.SerializeToString())


def _widened(name: str, turned: bool) -> list[Any]:
    from onnx import TensorProto
    from onnx.helper import make_node

    return [
        make_node("Cast", [f"{name}.int8"], [f"{name}.whole"], to=TensorProto.FLOAT),
        make_node("Mul", [f"{name}.whole", f"{name}.scale"], [f"{name}.scaled"]),
        make_node("Transpose" if turned else "Identity", [f"{name}.scaled"], [name]),
    ]


def _is_large(weights: np.ndarray) -> bool:
    shaped = weights.dtype == np.float32 and weights.ndim > 1 and weights.size >= _SMALLEST_QUANTIZED
    return bool(shaped and np.isfinite(weights).all())


def _whole_product(rows: str, matrix: str, product: str) -> list[Any]:
    """Each row is scaled by itself. ONNX Runtime's own scaling is by the batch, which would tie a row to the others."""
    from onnx.helper import make_node

    sizes, largest, scale, scaled, whole, small = (f"{product}.{step}" for step in range(6))
    factors = [whole, f"{matrix}.columns", "int8.step", f"{matrix}.column_scale", "int8.zero"]
    return [
        make_node("Abs", [rows], [sizes]),
        make_node("ReduceMax", [sizes, "int8.last_axis"], [largest]),
        make_node("Max", [largest, "int8.least"], [scale]),
        make_node("Div", [rows, scale], [scaled]),
        make_node("QuantizeLinear", [scaled, "int8.step", "int8.zero"], [whole]),
        make_node("MatMulIntegerToFloat", factors, [small], domain="com.microsoft"),
        make_node("Mul", [small, scale], [product]),
    ]


class SharedWeights:
    """`arrays` begins as the engine's weights, and gains those of the graphs that aren't among them."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = dict(arrays)
        self._names = {_fingerprint(array): name for name, array in arrays.items()}

    def take_from(self, graph: bytes) -> tuple[bytes, dict[str, str]]:
        """The graph without its large initializers, and the name in `arrays` of each."""
        import onnx
        from onnx.external_data_helper import set_external_data

        model = onnx.load_from_string(graph)
        taken = {}
        for tensor in model.graph.initializer:
            array = onnx.numpy_helper.to_array(tensor)
            if array.size >= _SMALLEST_SHARED and array.dtype in (np.int8, np.float16, np.float32):
                name = self._names.setdefault(_fingerprint(array), f"graphs.{len(self.arrays)}")
                self.arrays.setdefault(name, array)
                taken[tensor.name] = name
                set_external_data(tensor, name)
                tensor.ClearField("raw_data")
        return bytes(model.SerializeToString()), taken


def _fingerprint(array: np.ndarray) -> tuple[object, ...]:
    return array.dtype.str, array.shape, sha256(array.tobytes()).digest()
