"""Large weights stored once for all graphs and the native engine. Every head's graph holds the whole backbone."""

from hashlib import sha256

import numpy as np

from toolkit.text.tokenizer import Arrays

_SMALLEST_SHARED = 1024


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
