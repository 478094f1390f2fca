"""Which weights a run ends with: their running average, at its best validation score."""

from itertools import compress
from math import inf
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import WeightAveraging
from torch import Tensor

UPDATE_EVERY = 4


class PolynomialAveraging(WeightAveraging):
    """Lightning's weight averaging, over a window that grows with the run (Shamir and Zhang 2013).

    The window is `share` of the steps so far. Validation scores the averaged weights.
    """

    def __init__(self, share: float, device: torch.device) -> None:
        super().__init__(device, use_buffers=False, multi_avg_fn=self._mix)
        self._share = share
        self._window = 0.0
        self._is_fitting = False
        self._trainable: list[bool] = []

    def setup(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        super().setup(trainer, module, stage)
        self._is_fitting = stage == "fit"
        self._trainable = [weight.requires_grad for weight in module.parameters()]

    def should_update(self, step_idx: int | None = None, epoch_idx: int | None = None) -> bool:
        if step_idx is None:
            return False
        steps = step_idx + 1
        self._window = self._share * steps
        return self._window <= UPDATE_EVERY or steps % UPDATE_EVERY == 0

    def _mix(self, averaged: list[Tensor], current: list[Tensor], _: Tensor | int) -> None:
        newest = UPDATE_EVERY / max(self._window, UPDATE_EVERY)
        # A frozen CNN is most of its network's weights, and needs no average.
        for average, weight in compress(zip(averaged, current, strict=True), self._trainable):
            average.lerp_(weight, newest)

    # Once fitting has ended, what is validated or saved is the module's best weights, and no longer the average.

    def on_fit_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._is_fitting = False

    def on_validation_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        if self._is_fitting:
            super().on_validation_epoch_start(trainer, module)

    def on_validation_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        if self._is_fitting:
            super().on_validation_epoch_end(trainer, module)

    def on_save_checkpoint(self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]) -> None:
        if self._is_fitting:
            super().on_save_checkpoint(trainer, module, checkpoint)

    def on_load_checkpoint(self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]) -> None:
        if self._is_fitting:
            super().on_load_checkpoint(trainer, module, checkpoint)


class BestWeights(Callback):
    """Puts them back when fitting ends. `ModelCheckpoint` would leave them in a file, and write one at every gain.

    It must stand before weight averaging among the callbacks, to see the weights that were validated.
    """

    def __init__(self) -> None:
        self.score = -inf
        self.weights: dict[str, Tensor] = {}

    def on_validation_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.state.fn == "fit" and not trainer.sanity_checking and module.validation_score() >= self.score:
            self.score = module.validation_score()
            self.weights = {name: weight.to("cpu", copy=True) for name, weight in module.state_dict().items()}

    def on_fit_end(self, trainer: Trainer, module: Any) -> None:
        if self.weights:
            module.load_state_dict(self.weights)
        module.eval()

    def state_dict(self) -> dict[str, Any]:
        return {"score": self.score, "weights": self.weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.score = state["score"]
        self.weights = state["weights"]
