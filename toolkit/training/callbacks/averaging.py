"""Polyak averaging of the weights."""

from itertools import compress
from typing import Any

import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import WeightAveraging
from torch import Tensor

UPDATE_EVERY = 4


class PolynomialAveraging(WeightAveraging):
    """Lightning's weight averaging, over a window that grows with the run (Shamir and Zhang 2013).

    The window is `share` of the steps so far. Validation scores the averaged weights.
    """

    def __init__(self, share: float) -> None:
        super().__init__(use_buffers=False, multi_avg_fn=self._mix)
        self._share = share
        self._window = 0.0
        self._trainable: list[bool] = []

    def setup(self, trainer: Trainer, module: LightningModule, stage: str) -> None:
        super().setup(trainer, module, stage)
        self._trainable = [weight.requires_grad for weight in module.parameters()]

    def on_fit_start(self, trainer: Trainer, module: LightningModule) -> None:
        assert self._average_model is not None
        self._average_model.to(module.device)  # the copy was made before Lightning moved the module

    def should_update(self, step_idx: int | None = None, epoch_idx: int | None = None) -> bool:
        if step_idx is None:
            return False
        steps = step_idx + 1
        self._window = self._share * steps
        return self._window <= UPDATE_EVERY or steps % UPDATE_EVERY == 0

    def _mix(self, averaged: list[Tensor], current: list[Tensor], _: Tensor | int) -> None:
        newest = UPDATE_EVERY / max(self._window, UPDATE_EVERY)
        # A frozen CNN is most of its network's weights, and needs no average.
        averaged = list(compress(averaged, self._trainable))
        current = list(compress(current, self._trainable))
        torch._foreach_lerp_(averaged, current, newest)

    def on_fit_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._average_model = None  # what is validated or saved from here on is the module's best weights

    def on_load_checkpoint(self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]) -> None:
        if self._average_model is not None:
            super().on_load_checkpoint(trainer, module, checkpoint)
