"""Weights as the engine stores them. The constants are those of kernels/kernels.h, and part of the export format."""

from collections.abc import Mapping

import numpy as np

from toolkit.text.tokenizer import Arrays

STRETCH = 32
MOST_SUM = 520


def quantize_rows(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Integers from -127 to 127, and a scale for each row."""
    weights = weights.astype(np.float32)
    scale = np.maximum(np.abs(weights).max(-1, keepdims=True), 1e-12) / 127
    return np.round(weights / scale).astype(np.int8), scale.astype(np.float32)


def quantize_matrix(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Integers from -127 to 127 and a scale for each row, such that no sum of a stretch can leave 16 bits."""
    weights = np.ascontiguousarray(weights, np.float32)
    sizes = np.pad(np.abs(weights), ((0, 0), (0, -weights.shape[1] % STRETCH)))
    # In a stretch, pairs of inputs go to two sums in turn. Rounding may add half a step to each of a sum's weights.
    pairs = (sizes[:, ::2] + sizes[:, 1::2]).reshape(len(sizes), -1, STRETCH // 4, 2)
    sums = sum(pairs[:, :, turn] for turn in range(STRETCH // 4))
    scale = np.maximum(sizes.max(1) / 127, np.max(sums, (1, 2)) / (MOST_SUM - STRETCH // 4))
    scale = np.maximum(scale, 1e-12)[:, None]
    return np.round(weights / scale).astype(np.int8), scale


def quantize_weights(weights: Mapping[str, np.ndarray]) -> Arrays:
    """Each matrix in 8 bits, with its scales under NAME.scale. The rest stays in float32."""
    stored = {}
    for name, values in weights.items():
        if values.ndim == 2 and name.rpartition(".")[2].startswith("weight"):
            stored[name], stored[f"{name}.scale"] = quantize_matrix(values)
        else:
            stored[name] = np.ascontiguousarray(values, np.float32)
    return stored
