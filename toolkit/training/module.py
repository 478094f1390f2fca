"""The one LightningModule. It trains a Network, whatever its heads."""

from collections.abc import Mapping, Sequence
from math import isfinite
from statistics import geometric_mean
from typing import Any, Self

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from toolkit.config.groups import TrainingSettings
from toolkit.config.settings import build
from toolkit.data.rows import Record, Scores
from toolkit.model.backbone import Backbone
from toolkit.model.network import Network
from toolkit.training.balance import balanced
from toolkit.training.datamodule import Shard, TaskDataModule, TrainingBatch
from toolkit.training.optimizer import Optimizer

__all__ = ["TrainingModule"]

_AVERAGE_EVERY = 4
_KEPT = ("steps", "average", "best", "best_score", "stale", "history", "levels")


class TrainingModule(LightningModule):
    """Validation scores the averaged weights, and when fitting ends the network holds the best of them."""

    def __init__(self, network: Network, settings: TrainingSettings, seed: int = 0) -> None:
        super().__init__()
        self.network, self.settings, self.seed = network, settings, seed
        self.steps = 0
        #: How much of the run is done, from 0 to 1. `fit` sets it; otherwise it comes from the Trainer's length.
        self.fraction: float | None = None
        self.average: list[Tensor] = []
        self.best: dict[str, Tensor] = {}
        self.best_score, self.stale, self.diverged = -1.0, 0, False
        #: One entry for each validation: its step, and each head's mean training loss and scores.
        self.history: list[dict[str, Any]] = []
        self.levels: dict[str, dict[str, float]] = {}
        self._losses: dict[str, list[float]] = {}
        self._scores: dict[str, Scores] = {}

    @classmethod
    def for_data(cls, backbone: Backbone, data: TaskDataModule | Sequence[TaskDataModule], **settings: Any) -> Self:
        """A new head for each data module, for a Trainer of your own. `settings` are those of `--training.*`."""
        parts = [data] if isinstance(data, TaskDataModule) else data
        network = Network(backbone, {part.name: part.task for part in parts})
        for part in parts:
            part.attach(backbone, network.head(part.name))
        return cls(network.train(), build(TrainingSettings, settings, "training"))

    def configure_optimizers(self) -> Optimizer:
        return Optimizer(
            self.network, self.settings, torch.bfloat16 if "bf16" in self.trainer.precision else torch.float32
        )

    def _trained(self) -> list[Tensor]:
        return [weight.data for weight in self.network.parameters() if weight.requires_grad]

    def on_train_start(self) -> None:
        self._weights = self._trained()
        self._parameters_with_gradients = [weight for weight in self.network.parameters() if weight.requires_grad]
        self.average = [weight.to(self.device, copy=True) for weight in self.average or self._weights]

    def training_step(self, batch: TrainingBatch) -> Tensor:
        self._name, tensors = batch
        # Dropout depends on the step alone, so that a resumed run goes on as an unbroken one would.
        seed = int(np.random.SeedSequence([self.seed, self.steps, self.global_rank]).generate_state(1)[0])
        (torch.cuda.manual_seed if self.device.type == "cuda" else torch.default_generator.manual_seed)(seed)
        loss = self.network.head(self._name).loss(self.network.backbone, tensors)
        self._losses.setdefault(self._name, []).append(loss.item())
        return loss

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        gradients = [weight.grad for weight in self._parameters_with_gradients if weight.grad is not None]
        norm = float(torch.nn.utils.get_total_norm(gradients, foreach=True))
        # Every rank must scale its gradients alike.
        loss = float(self.trainer.strategy.reduce(torch.tensor(self._losses[self._name][-1], device=self.device)))
        if not isfinite(norm) or not isfinite(loss):
            self.diverged = self.trainer.should_stop = True
            optimizer.zero_grad()
            return
        scale = 1.0
        if len(self.network.tasks) > 1:
            scale = 0.5 * self.settings.clip * balanced(self.levels.setdefault(self._name, {}), loss, norm)
        if (scale := min(scale, self.settings.clip / (norm + 1e-9))) != 1:
            torch._foreach_mul_(gradients, scale)
        done = self.fraction
        if done is None:
            done = (self.trainer.global_step + 0.5) / max(self.trainer.estimated_stepping_batches, 1)
        warm = max(done / self.settings.warmup, 0.02) if self.settings.warmup else 1
        for group in optimizer.param_groups:
            group["lr"] = self.settings.learning_rate * group["pace"] * min(warm, 1, max(1 - done, 0.01) / 0.7)

    def optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        super().optimizer_step(*args, **kwargs)
        self.steps += 1
        if self.steps % _AVERAGE_EVERY == 0:
            self._update_average(_AVERAGE_EVERY)

    def _update_average(self, steps: int) -> None:
        torch._foreach_lerp_(self.average, self._weights, steps / max(self.settings.average * self.steps, steps))

    def on_validation_start(self) -> None:
        self._scores, self._live = {}, []
        if self.average and self.trainer.state.fn == "fit" and self.settings.average * self.steps > _AVERAGE_EVERY:
            self._live = [weight.clone() for weight in self._trained()]
            torch._foreach_copy_(self._trained(), self.average)

    def validation_step(self, shard: Shard) -> None:
        model = self.network.model()
        quick = model.tasks[shard.name].defaults.for_validation() if shard.split == "val" else {}
        pairs: list[tuple[Record, Record]] = list(
            zip(model.predict(shard.records, shard.name, **quick), shard.records, strict=True)
        )
        if self.trainer.world_size > 1:
            gathered: list[Any] = [None] * self.trainer.world_size
            torch.distributed.all_gather_object(gathered, pairs)
            pairs = [pair for of_rank in gathered for pair in of_rank]
        scores = model.tasks[shard.name].score([pair[0] for pair in pairs], [pair[1] for pair in pairs])
        self._scores[shard.name] = {metric: value for metric, value in scores.items() if "/" not in metric}
        self._scored = len(pairs)
        named = {f"{shard.name}/{shard.split}_{metric}": value for metric, value in self._scores[shard.name].items()}
        self.log_dict(named, batch_size=1, logger=self.fraction is None)

    def on_test_start(self) -> None:
        self._scores = {}

    def test_step(self, shard: Shard) -> None:
        self.validation_step(shard)

    def on_validation_epoch_end(self) -> None:
        if self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            losses = {name: sum(values) / len(values) for name, values in self._losses.items()}
            self.history.append({"step": self.steps, "losses": losses, "scores": self._scores})
            self._losses = {}
            score = overall(self._scores, self.network)
            self.stale = 0 if score > self.best_score else self.stale + 1
            if score >= self.best_score:
                self.best_score = score
                self.best = {name: weight.to("cpu", copy=True) for name, weight in self.network.state_dict().items()}
        if self._live:
            torch._foreach_copy_(self._trained(), self._live)

    def on_fit_end(self) -> None:
        if self.best:
            self.network.load_state_dict(self.best)
        self.network.eval()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["training"] = {name: getattr(self, name) for name in _KEPT}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        for name in _KEPT:
            setattr(self, name, checkpoint["training"].get(name, getattr(self, name)))


def overall(scores: Mapping[str, Scores], network: Network) -> float:
    """One number for all heads. A geometric mean, so that a tenth more BLEU counts as much as a tenth more F1."""
    return geometric_mean(1 + max(own[network.tasks[name].main_metric], 0) for name, own in scores.items()) - 1
