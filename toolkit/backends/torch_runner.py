"""Runs a head in torch."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import torch

from toolkit.nn.encoder import Encoder
from toolkit.nn.head import Head

T = TypeVar("T")
R = TypeVar("R")


class TorchRunner:
    """Runs a head in float32 and in evaluation mode, whatever the network is being trained in."""

    def __init__(self, backbone: Encoder, head: Head) -> None:
        self._backbone = backbone
        self._head = head

    def run(self, method: str, inputs: Mapping[str, Any]) -> dict[str, Any]:
        device = self._backbone.embedding.pieces.weight.device
        training = [module for module in (self._backbone, self._head) if module.training]
        for module in training:
            module.eval()
        try:
            with torch.inference_mode(), torch.autocast(device.type, enabled=False):
                tensors = {name: torch.as_tensor(value, device=device) for name, value in inputs.items()}
                return dict(getattr(self._head, method)(self._backbone, tensors))
        finally:
            for module in training:
                module.train()

    def array(self, result: Any) -> np.ndarray:
        return np.asarray(result.detach().cpu().numpy())

    def map(self, work: Callable[[T], R], batches: Sequence[T]) -> Iterator[R]:
        return map(work, batches)
