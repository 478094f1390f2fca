"""Muon for the weight matrices and fused AdamW for the rest, and how far a run has come."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import Timer
from torch import Tensor, nn

from toolkit.config.groups import TrainingSettings

_SMALLEST_SIDE = 32
_MOMENTUM = 0.9
_DECAY_EVERY = 16


def parameter_groups(
    network: nn.Module,
    backbone: nn.Module,
    settings: TrainingSettings,
    rates: Mapping[nn.Module, float],
    heads: int = 1,
) -> list[dict[str, Any]]:
    """`rates` holds the parts that learn at a multiple of the usual rate."""
    tables = {module.weight for module in network.modules() if isinstance(module, nn.Embedding)}
    shared = set(backbone.parameters())
    rate_of = dict.fromkeys(shared, settings.backbone_rate)
    rate_of |= {weight: rate for part, rate in rates.items() for weight in part.parameters()}

    groups: dict[tuple[Any, ...], dict[str, Any]] = {}
    for weight in network.parameters():
        if not weight.requires_grad:
            continue
        is_matrix = weight.dim() == 2 and min(weight.shape) >= _SMALLEST_SIDE and weight not in tables
        decay = settings.weight_decay if weight.dim() > 1 else 0.0
        # Weights that n heads share take n steps for each head's one, so they follow the rule for a batch n times
        # smaller (Malladi et al. 2022). Otherwise the other heads' noise washes out what each has taught them.
        users = heads if weight in shared else 1
        gets_muon = settings.optimizer == "muon" or (settings.optimizer == "muon-heads" and weight not in shared)
        options = {
            "muon": is_matrix and gets_muon,
            "lr": settings.learning_rate * rate_of.get(weight, 1.0) / users**0.5,
            "weight_decay": decay / users**0.5,
            "betas": (0.9, 0.98 ** (1 / users)),
        }
        groups.setdefault(tuple(options.values()), options | {"params": []})["params"].append(weight)
    return list(groups.values())


def orthogonalize(matrices: Tensor) -> Tensor:
    """Push the singular values of (N, rows, columns) towards 1, by Newton-Schulz steps (Jordan et al. 2024)."""
    tall = matrices.size(1) > matrices.size(2)
    x = matrices.mT.contiguous() if tall else matrices
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(4):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.mT if tall else x


class MuonAdamW(torch.optim.AdamW):
    """Groups marked `muon` get Muon, computed in `dtype`, and the others AdamW.

    torch's own Muon always computes in bfloat16, which crawls on a CPU without it, and takes only matrices.
    """

    def __init__(self, groups: list[dict[str, Any]], dtype: torch.dtype) -> None:
        # Fused by group, AdamW doesn't offer to undo float16's loss scaling, which Muon can't do.
        super().__init__([group | {"fused": True} for group in groups])
        self._dtype = dtype

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                if group["muon"]:
                    self._muon_step(group)
                for weight in group["params"]:
                    if weight.grad is not None and weight.grad.is_sparse:
                        self._sparse_step(weight, weight.grad.coalesce(), group)
        super().step()
        return loss

    def _sparse_step(self, table: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        """AdamW on the rows that have a gradient. Each takes at once all that momentum would move it in later steps."""
        state = self.state[table]
        if not state:
            state |= {
                "step": torch.zeros(()),
                "exp_avg": torch.zeros_like(table),
                "exp_avg_sq": torch.zeros_like(table),
            }
        last_steps = state.setdefault("last_steps", state["step"].expand(len(table)).clone())
        step = float(state["step"].add_(1))
        beta = group["betas"][1]
        rows = gradient.indices()[0]
        values = gradient.values()  # (N, width)

        # The mean square has faded in all the steps without the row.
        squares = state["exp_avg_sq"].index_select(0, rows).mul_(beta ** (step - last_steps[rows, None]))
        squares.addcmul_(values, values, value=1 - beta)
        state["exp_avg_sq"].index_copy_(0, rows, squares)
        last_steps[rows] = step
        sizes = squares.div_(1 - beta**step).sqrt_().add_(group["eps"])
        table.index_add_(0, rows, values / sizes, alpha=-group["lr"])
        if step % _DECAY_EVERY == 0:
            table.mul_((1 - group["lr"] * group["weight_decay"]) ** _DECAY_EVERY)
        table.grad = None  # so that AdamW leaves it alone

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


@dataclass(frozen=True)
class Length:
    """A run ends at `steps` or after `seconds`, whichever comes first. Steps are the optimizer's."""

    steps: int | None
    seconds: float | None
    epoch_steps: int
    validate_every: int


def progress(trainer: Trainer, steps_ahead: float = 0.0) -> float:
    """The share of the run that is done: of its steps or, if that is more, of its time."""
    done = (trainer.global_step + steps_ahead) / max(trainer.estimated_stepping_batches, 1)
    for callback in trainer.callbacks:  # type: ignore[attr-defined]
        if isinstance(callback, Timer) and (remaining := callback.time_remaining()) is not None:
            elapsed = callback.time_elapsed()
            done = max(done, elapsed / (elapsed + remaining))
    return done


def ends_step(trainer: Trainer, batch_index: int) -> bool:
    """Whether the optimizer steps after this batch, which it doesn't while gradients accumulate."""
    return (batch_index + 1) % trainer.accumulate_grad_batches == 0
