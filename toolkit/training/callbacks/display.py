"""What a run shows as it goes: a bar on a terminal, an estimate, and a line for each validation."""

from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import Timer

from toolkit.console import duration, log
from toolkit.distillation.budget import ProgressBar
from toolkit.training.optim import Length, progress

_STEPS_TO_ESTIMATE = 16


class Display(Callback):
    """Lightning's bar counts the batches of an epoch, and a run is one stream that may end by time."""

    def __init__(self, length: Length, timer: Timer) -> None:
        self._length = length
        self._timer = timer
        self._bar = ProgressBar()
        self._has_estimated = bool(length.seconds)

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self._first_step = trainer.global_step
        self._marks = [(progress(trainer), self._timer.time_elapsed())]
        self._bar.start()

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        seconds = self._timer.time_elapsed()
        done = min(progress(trainer), 1)
        taken = trainer.global_step - self._first_step
        # The speed of the last half of the steps: the first ones are slow, while kernels are compiled.
        if taken.bit_count() == 1:
            self._marks = [self._marks[-1], (done, seconds)]
        earlier_done, earlier_seconds = self._marks[0]
        left = duration((1 - done) * (seconds - earlier_seconds) / max(done - earlier_done, 1e-9))
        self._bar.show(done, f"epoch {self._epoch(trainer):.1f}, {left} left")
        is_steady = taken >= 4 * _STEPS_TO_ESTIMATE or (taken >= _STEPS_TO_ESTIMATE and seconds > 10)
        if is_steady and not self._has_estimated:
            self._has_estimated = True
            log.info(f"About {left} to go.")

    def on_validation_epoch_end(self, trainer: Trainer, module: Any) -> None:
        module.log_dict({"epoch": self._epoch(trainer), "seconds": self._timer.time_elapsed()})

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.sanity_checking:
            return
        entry = module.history[-1]
        entry["seconds"] = round(self._timer.time_elapsed(), 1)
        heads = []
        for name, scores in entry["scores"].items():
            metric = module.main_metric(name)
            heads.append(f"{name} loss {entry['losses'].get(name, float('nan')):.3f} {metric} {scores[metric]:.2f}")
        earlier = [module.overall(own["scores"]) for own in module.history[:-1]]
        best = "  best" if all(module.validation_score() > score for score in earlier) else ""
        log.info(f"epoch {self._epoch(trainer):5.1f} {duration(entry['seconds']):>8}  {' | '.join(heads)}{best}")

    def _epoch(self, trainer: Trainer) -> float:
        return trainer.global_step / self._length.epoch_steps

    def on_train_end(self, *_: Any) -> None:
        self._bar.stop()

    def on_exception(self, *_: Any) -> None:
        self._bar.stop()
