"""Locked, or variational, dropout."""

import torch
from torch import Tensor, nn


class LockedDropout(nn.Module):
    """Drops the same features at every position of a row (Gal and Ghahramani 2016).

    A CPU draws random numbers on one thread, and a fresh mask for each position would cost a fifth of a training step.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, inputs: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return inputs
        shape = (*inputs.shape[:-2], 1, inputs.size(-1)) if inputs.dim() > 2 else inputs.shape
        kept = torch.rand(shape, device=inputs.device) >= self.rate
        return inputs * (kept.to(inputs.dtype) / (1 - self.rate))
