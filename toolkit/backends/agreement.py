"""Whether another runtime's results agree with torch's."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from toolkit.native.runner import Comparison

_TOLERANCE = 2e-3
_LEAST_AGREEMENT_IN_8_BITS = 0.98
# Far-down log-probabilities and masked scores decide nothing, and are all rounding.
_LOWEST_COMPARED = -20


def disagreement(comparisons: Iterable[Comparison], int8: bool) -> str | None:
    """How the results differ from torch's, if they do by more than rounding."""
    exported = defaultdict(list)
    original = defaultdict(list)
    for name, ours, theirs in comparisons:
        if ours.shape != theirs.shape:
            return f"{name} has the shape {ours.shape}, not {theirs.shape}"
        if theirs.dtype.kind == "f":
            exported[name].append(ours.ravel().astype(np.float64))
            original[name].append(theirs.ravel().astype(np.float64))  # sums of float16 would overflow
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
