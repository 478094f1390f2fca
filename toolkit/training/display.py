"""What a run shows and logs as it goes: a bar on a terminal, and a line for each validation."""

import logging
import sys
from typing import Any

from pytorch_lightning import Callback, Trainer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from toolkit.console import duration, log
from toolkit.training.pacer import Pacer

_STEPS_TO_ESTIMATE = 16


class Display(Callback):
    def __init__(self, pacer: Pacer) -> None:
        self._pacer = pacer
        shown = sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
        columns = (BarColumn(), TextColumn("{task.percentage:3.0f}%  {task.description}"))
        self._bar = Progress(*columns, console=Console(stderr=True), transient=True, disable=not shown)
        self._line = self._bar.add_task("", total=1)

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self._first_step, self._estimated = module.steps, bool(self._pacer.length.seconds)
        self._marks = [(self._pacer.length.fraction(module.steps, self._pacer.seconds), self._pacer.seconds)]
        if trainer.is_global_zero and not self._bar.disable:
            self._bar.start()

    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        length, seconds = self._pacer.length, self._pacer.seconds
        done = min(length.fraction(module.steps, seconds), 1)
        # The pace of the last half of the steps: the first ones are slow, while kernels are compiled.
        taken = module.steps - self._first_step
        if taken & (taken - 1) == 0:
            self._marks = [*self._marks[-1:], (done, seconds)]
        earlier_done, earlier_seconds = self._marks[0]
        left = duration((1 - done) * (seconds - earlier_seconds) / max(done - earlier_done, 1e-9))
        self._bar.update(self._line, completed=done, description=f"epoch {self._epoch(module):.1f}, {left} left")
        if not self._estimated and taken >= _STEPS_TO_ESTIMATE and (taken >= 4 * _STEPS_TO_ESTIMATE or seconds > 10):
            self._estimated = True
            log.info(f"About {left} to go.")

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        entry = module.history[-1]
        parts, logged = [], {"epoch": self._epoch(module), "seconds": self._pacer.seconds}
        for name, scores in entry["scores"].items():
            metric, loss = module.network.tasks[name].main_metric, entry["losses"].get(name, float("nan"))
            parts.append(f"{name} loss {loss:.3f} {metric} {scores[metric]:.2f}")
            logged |= {f"{name}/loss": loss} | {f"{name}/val_{key}": value for key, value in scores.items()}
        best = "  best" if not module.stale else ""
        log.info(f"epoch {logged['epoch']:5.1f} {duration(self._pacer.seconds):>8}  {' | '.join(parts)}{best}")
        for logger in trainer.loggers:
            logger.log_metrics(logged, step=module.steps)
            logger.save()

    def _epoch(self, module: Any) -> float:
        return float(module.steps / self._pacer.length.epoch_steps)

    def on_train_end(self, *_: Any) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()
