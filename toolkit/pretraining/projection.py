"""From the teacher's states to the few numbers that the backbone learns to predict."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor


@dataclass
class Projection:
    """`(states - mean) @ axes`, whose entries have a variance of 1 on average."""

    mean: Tensor
    axes: Tensor

    @classmethod
    def fit(cls, states: Tensor, components: int) -> Self:
        """The principal components of the standardized states.

        A few of a Transformer's dimensions are a hundred times as large as the others (Kovaleva et al. 2021), and
        without standardizing they would take the leading components.
        """
        mean = states.mean(0)
        spread = states.std(0) + 1e-6
        standardized = (states - mean).div_(spread)
        covariance = standardized.T @ standardized / len(states)
        variances, axes = torch.linalg.eigh(covariance.cpu().double())  # ascending; Apple's GPU has no float64
        variances = variances[-components:]
        axes = axes[:, -components:].flip(1)
        return cls(mean.cpu(), (axes / spread.cpu()[:, None] / variances.mean().sqrt()).float().contiguous())

    def __call__(self, states: Tensor) -> Tensor:
        return ((states - self.mean.to(states.device)) @ self.axes.to(states.device)).half()
