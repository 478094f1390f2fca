"""When a run of `fit` or `pretrain` ends by itself."""

from datetime import timedelta
from typing import Any

from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import EarlyStopping, Timer
from torch import Tensor

from toolkit.training.schedule import ends_step, progress


class Deadline(Timer):
    """Lightning's Timer. It also asks for a stop at `max_steps`, because only a stop that was asked for validates."""

    def __init__(self, seconds: float | None) -> None:
        super().__init__(timedelta(seconds=seconds) if seconds else None, verbose=False)

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, batch: Any, batch_index: int) -> None:
        if ends_step(trainer, batch_index):
            super().on_train_batch_end(trainer)
            trainer.should_stop |= trainer.global_step == trainer.max_steps


class LateEarlyStopping(EarlyStopping):
    """Waits until 40% of the run is done: a score can stand still at a high learning rate, and rise as that falls."""

    state_key = "LateEarlyStopping"

    def __init__(self, patience: int, extended: bool) -> None:
        super().__init__("val_score", mode="max", patience=patience, check_on_train_epoch_end=False)
        self.stopped = False
        self._extended = extended
        self._may_stop = False

    def on_fit_start(self, trainer: Trainer, module: LightningModule) -> None:
        trainer.should_stop |= self.stopped  # a resumed run that had stopped stays so

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._may_stop = trainer.strategy.broadcast(progress(trainer) > 0.4) and not trainer.should_stop
        super().on_validation_end(trainer, module)

    def _evaluate_stopping_criteria(self, current: Tensor) -> tuple[bool, str | None]:
        out_of_patience, reason = super()._evaluate_stopping_criteria(current)
        self.stopped = out_of_patience and self._may_stop
        return self.stopped, reason

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"stopped": self.stopped}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(super().state_dict() | state)
        self.stopped = state["stopped"] and not self._extended
