"""An export is written only if it agrees with the torch model."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from toolkit.decoding.predictor import Runner
from toolkit.model.network import Network
from toolkit.native.runner import Comparison
from toolkit.runtime.torch_runner import TorchRunner

_TOLERANCE = 2e-3
_LEAST_AGREEMENT_IN_8_BITS = 0.98
# Far-down log-probabilities and masked scores decide nothing, and are all rounding.
_LOWEST_COMPARED = -20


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


def disagreement(comparisons: Iterable[Comparison], int8: bool) -> str | None:
    """How the export's results differ from torch's, if they do by more than rounding."""
    exported = defaultdict(list)
    original = defaultdict(list)
    for name, ours, theirs in comparisons:
        if ours.shape != theirs.shape:
            return f"{name} has the shape {ours.shape}, not {theirs.shape}"
        if theirs.dtype.kind == "f":
            exported[name].append(ours.ravel())
            original[name].append(theirs.ravel())
    for name in original:
        ours, theirs = (np.maximum(np.concatenate(side[name]), _LOWEST_COMPARED) for side in (exported, original))
        difference = np.abs(ours - theirs).max()
        if int8:
            agrees = not theirs.std() or np.corrcoef(ours, theirs)[0, 1] >= _LEAST_AGREEMENT_IN_8_BITS
        else:
            agrees = difference <= _TOLERANCE * max(np.abs(theirs).max(), 1)
        if not agrees:
            return f"its {name} differ from torch's by up to {difference:.3g}"
    return None
