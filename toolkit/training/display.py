"""What a run shows and logs as it goes: a bar on a terminal, and a line for each validation."""

import logging
import sys
from typing import Any

from pytorch_lightning import Callback, Trainer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from toolkit.console import duration, log
from toolkit.training.pacer import Pacer

_STEPS_TO_ESTIMATE = 20


class Display(Callback):
    def __init__(self, pacer: Pacer) -> None:
        self._pacer = pacer
        shown = sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
        columns = (BarColumn(), TextColumn("{task.percentage:3.0f}%  {task.description}"))
        self._bar = Progress(*columns, console=Console(stderr=True), transient=True, disable=not shown)
        self._line = self._bar.add_task("", total=1)

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self._first_step = module.steps
        if trainer.is_global_zero and not self._bar.disable:
            self._bar.start()

    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        length, seconds = self._pacer.length, self._pacer.seconds
        done = min(length.fraction(module.steps, seconds), 1)
        left = duration(seconds * (1 - done) / max(done, 1e-9))
        self._bar.update(self._line, completed=done, description=f"epoch {self._epoch(module):.1f}, {left} left")
        if module.steps - self._first_step == _STEPS_TO_ESTIMATE and not length.seconds:
            log.info(f"This will take about {left}.")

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
