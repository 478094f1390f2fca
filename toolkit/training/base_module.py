"""What training on labels and pretraining have in common."""

from collections.abc import Mapping
from functools import lru_cache
from statistics import fmean, geometric_mean
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule
from pytorch_lightning.callbacks import WeightAveraging
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from toolkit.config.groups import TrainingSettings
from toolkit.distillation.budget import learning_rate_factor
from toolkit.io.rows import Scores
from toolkit.training.callbacks.gradients import StopOnNaN, clip
from toolkit.training.callbacks.weights import BestWeights, PolynomialAveraging
from toolkit.training.optim import MuonAdamW, progress


class BaseModule(LightningModule):
    """The optimizer, its schedule, clipping, averaging, and the record of validations. A subclass has the steps."""

    def __init__(self, settings: TrainingSettings) -> None:
        super().__init__()
        self.settings = settings
        self.diverged = False
        #: One entry for each validation: its step, and each head's mean training loss and scores.
        self.history: list[dict[str, Any]] = []
        #: Each head's scores in the validation that is running.
        self.scores: dict[str, Scores] = {}
        self._losses: dict[str, list[float]] = {}

    def parameter_groups(self) -> list[dict[str, Any]]:
        raise NotImplementedError

    def main_metric(self, head: str) -> str:
        raise NotImplementedError

    def input_tables(self) -> list[nn.Embedding]:
        """Those of which a step reads only a few rows."""
        return []

    def configure_optimizers(self) -> Any:
        dtype = torch.bfloat16 if "bf16" in self.trainer.precision else torch.float32
        optimizer = MuonAdamW(self.parameter_groups(), dtype)

        @lru_cache(1)  # every group asks
        def factor(_: int) -> float:
            done = self.trainer.strategy.broadcast(progress(self.trainer, steps_ahead=0.5))  # the ranks' clocks differ
            return learning_rate_factor(done, self.settings.warmup)

        scheduler = LambdaLR(optimizer, lambda step: factor(step))  # only a plain function stays out of its state
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}

    def configure_gradient_clipping(
        self, optimizer: Optimizer, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        """The Trainer's limit outranks that of the settings."""
        limit = self.settings.clip if gradient_clip_val is None else gradient_clip_val
        if self.device.type != "cpu" or self.trainer.world_size > 1:
            self.clip_gradients(optimizer, limit, gradient_clip_algorithm)
        elif limit > 0:
            clip(optimizer, limit, by_value=gradient_clip_algorithm == "value")

    def configure_callbacks(self) -> list[Callback]:
        if self.trainer.state.fn != "fit":
            return []
        callbacks: list[Callback] = [StopOnNaN(), BestWeights()]
        given = self.trainer.callbacks  # type: ignore[attr-defined]
        has_own = any(isinstance(one, WeightAveraging) and not isinstance(one, PolynomialAveraging) for one in given)
        if self.settings.average and not has_own:
            callbacks.append(PolynomialAveraging(self.settings.average, self.trainer.strategy.root_device))
        return callbacks

    def on_fit_start(self) -> None:
        self.diverged = False
        self.train()

    def note_loss(self, head: str, loss: Tensor) -> None:
        self._losses.setdefault(head, []).append(loss.item())
        self.log(f"{head}/train_loss", loss, batch_size=1)

    def overall(self, scores: Mapping[str, Scores]) -> float:
        """One number for all heads. A geometric mean, so that a tenth more BLEU counts as much as a tenth more F1."""
        return geometric_mean(1 + max(0, own[self.main_metric(head)]) for head, own in scores.items()) - 1

    def validation_score(self) -> float:
        return self.overall(self.scores)

    def on_validation_start(self) -> None:
        self.scores = {}

    def on_validation_epoch_end(self) -> None:
        self.log("val_score", self.validation_score(), prog_bar=True)
        if self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            losses = {head: fmean(values) for head, values in self._losses.items()}
            self.log_dict({f"{head}/loss": loss for head, loss in losses.items()})
            self.history.append({"step": self.global_step, "losses": losses, "scores": self.scores})
            self._losses = {}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["history"] = self.history

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history = checkpoint["history"]
