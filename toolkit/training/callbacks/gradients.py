"""What happens to a step's gradient before the optimizer takes it."""

from collections.abc import Mapping
from math import isfinite
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from torch import Tensor, nn
from torch.optim import Optimizer

_NEWEST = 0.05
# Otherwise a head with a handful of steps would move the backbone as far as one with all the rest.
_LEAST_PULL = 0.1


def _gradients(optimizer: Optimizer) -> list[Tensor]:
    """Of a sparse one, the rows that it has. Changing those changes it."""
    found = []
    for weight in (weight for group in optimizer.param_groups for weight in group["params"]):
        if weight.grad is not None and weight.grad.is_sparse:
            weight.grad = weight.grad.coalesce()
            found.append(weight.grad.values())
        elif weight.grad is not None:
            found.append(weight.grad)
    return found


def _norm(gradients: list[Tensor]) -> float:
    """By dot products, which a CPU works out several times as fast as norms."""
    squares = [own.flatten().dot(own.flatten()) for own in gradients]
    return float(torch.stack(squares).sum()) ** 0.5 if squares else 0.0


def clip(optimizer: Optimizer, limit: float, by_value: bool) -> None:
    """As Lightning's own clipping, which takes no sparse gradient."""
    gradients = _gradients(optimizer)
    if by_value:
        for gradient in gradients:
            gradient.clamp_(-limit, limit)
    elif (factor := limit / (_norm(gradients) + 1e-6)) < 1:
        for gradient in gradients:
            gradient.mul_(factor)


class SparseTables(Callback):
    """Gives these tables sparse gradients, so that a step touches only the rows that its batch used."""

    def __init__(self, tables: list[nn.Embedding]) -> None:
        self._tables = tables

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        for table in self._tables:
            state = trainer.optimizers[0].state.get(table.weight)
            was_dense = state and "last_steps" not in state  # a resumed run goes on as it began
            table.sparse = trainer.world_size == 1 and table.weight.is_cpu and not was_dense

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        for table in self._tables:
            table.sparse = False

    def on_exception(self, trainer: Trainer, module: Any, exception: BaseException) -> None:
        self.on_train_end(trainer, module)


class StopOnNaN(Callback):
    """Skips a step whose gradient isn't finite, and ends the run. Under DDP every rank has the same gradient."""

    def on_before_optimizer_step(self, trainer: Trainer, module: Any, optimizer: Optimizer) -> None:
        if not isfinite(_norm(_gradients(optimizer))):
            optimizer.zero_grad()
            module.diverged = True
            trainer.should_stop = True


def balancing_factor(running: dict[str, float], loss: float, norm: float) -> float:
    """The factor for a head's gradient of this norm. `running` holds that head's running means, and starts empty.

    A gradient is divided by its usual norm, so that no task drowns another. What a nearly learned task still has to
    say is mostly noise, so its pull fades with the cube root of its loss, as in GradNorm (Chen et al. 2018).
    """
    first_loss = running.setdefault("first_loss", max(abs(loss), 1e-6))
    for name, value in (("loss", abs(loss)), ("norm", norm)):
        running[name] = max((1 - _NEWEST) * running.get(name, value) + _NEWEST * value, 1e-6)
    return float(min(running["loss"] / first_loss, 1) ** (1 / 3) / running["norm"])


def frequency_factor(steps: Mapping[str, float], head: str) -> float:
    """A head that takes n times the steps of the rarest pulls an nth as hard, so that all pull alike over a run."""
    return max(min(steps.values()) / steps[head], _LEAST_PULL)


class GradientBalancing(Callback):
    """Evens out how hard each head pulls on the backbone that they share. A usual gradient gets `usual_norm`."""

    def __init__(self, usual_norm: float) -> None:
        self._usual_norm = usual_norm
        self._running_means: dict[str, dict[str, float]] = {}

    def on_before_optimizer_step(self, trainer: Trainer, module: Any, optimizer: Optimizer) -> None:
        if module.diverged:
            return
        head, own_loss = module.latest_loss
        loss = float(trainer.strategy.reduce(own_loss.clone()))  # every rank must scale its gradients alike
        gradients = _gradients(optimizer)
        norm = _norm(gradients)
        running = self._running_means.setdefault(head, {})
        factor = balancing_factor(running, loss, norm)
        running["steps"] = running.get("steps", 0) + 1
        factor *= frequency_factor({name: own["steps"] for name, own in self._running_means.items()}, head)
        for gradient in gradients:
            gradient.mul_(self._usual_norm * factor)

    def state_dict(self) -> dict[str, Any]:
        return self._running_means

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._running_means = state
