"""An export is written only if it agrees with the torch model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from toolkit.decoding.predictor import Runner
from toolkit.model.network import Network
from toolkit.native.runner import Comparison
from toolkit.runtime.torch_runner import TorchRunner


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
