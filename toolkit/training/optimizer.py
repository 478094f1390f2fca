"""Muon for the weight matrices, and fused AdamW for the rest."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from toolkit.config.groups import TrainingSettings
from toolkit.model.network import Network

_SMALLEST_SIDE = 32
_MOMENTUM = 0.9


def orthogonalize(matrices: Tensor) -> Tensor:
    """Push the singular values of (N, rows, columns) towards 1, by Newton-Schulz steps (Jordan et al. 2024)."""
    tall = matrices.size(1) > matrices.size(2)
    x = matrices.mT.contiguous() if tall else matrices
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(4):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.mT if tall else x


class Optimizer(torch.optim.AdamW):
    """torch's own Muon always computes in bfloat16, which crawls on a CPU without it, and takes only matrices."""

    def __init__(self, network: Network, settings: TrainingSettings, dtype: torch.dtype) -> None:
        tables = {id(module.weight) for module in network.modules() if isinstance(module, nn.Embedding)}
        parts = (pair for name in network.tasks for pair in network.head(name).learning_rates().items())
        paces = {id(weight): pace for part, pace in parts for weight in part.parameters()}
        shared = {id(weight) for weight in network.backbone.parameters()}
        kinds: dict[tuple[bool, float, float, int], list[Tensor]] = {}
        for weight in network.parameters():
            if weight.requires_grad:
                is_matrix = weight.dim() == 2 and min(weight.shape) >= _SMALLEST_SIDE and id(weight) not in tables
                decay = settings.weight_decay if weight.dim() > 1 else 0.0
                users = len(network.tasks) if id(weight) in shared else 1
                kind = (is_matrix and settings.optimizer == "muon", decay, paces.get(id(weight), 1.0), users)
                kinds.setdefault(kind, []).append(weight)
        # Weights that n heads share take n steps for each head's one, so they follow the rule for a batch n times
        # smaller (Malladi et al. 2022). Otherwise the other heads' noise washes out what each has taught them.
        groups = [
            {"params": weights, "muon": muon, "weight_decay": decay / users**0.5, "pace": pace / users**0.5}
            | {"betas": (0.9, 0.98 ** (1 / users))}
            for (muon, decay, pace, users), weights in kinds.items()
        ]
        super().__init__(groups, settings.learning_rate, fused=True)
        self._dtype = dtype

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                if group["muon"]:
                    self._muon_step(group)
        super().step()
        return loss

    def _muon_step(self, group: dict[str, Any]) -> None:
        by_shape: dict[torch.Size, list[tuple[Tensor, Tensor]]] = {}
        for weight in group["params"]:
            if weight.grad is not None:
                state = self.state[weight]
                if not state:  # AdamW's loader wants a step
                    state |= {"momentum": torch.zeros_like(weight), "step": torch.zeros(())}
                state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
                update = weight.grad.lerp_(state["momentum"], _MOMENTUM).to(self._dtype)
                by_shape.setdefault(weight.shape, []).append((weight, update))
                weight.grad = None  # so that AdamW leaves it alone
        for shape, pairs in by_shape.items():
            updates = orthogonalize(torch.stack([update for _, update in pairs]))
            # Scaled to the size of AdamW's updates, so that one learning rate serves both (Liu et al. 2025).
            rate = group["lr"] * 0.2 * max(shape) ** 0.5
            for (weight, _), update in zip(pairs, updates, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"]).add_(update.float(), alpha=-rate)
