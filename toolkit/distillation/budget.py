"""A run's time: the teachers' share of it, the learning rate along it, and the progress of each stage."""

import logging
import sys
from dataclasses import dataclass
from math import inf
from time import monotonic
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from toolkit.console import duration, log

# Of --minutes, the most that teachers take, and the least that is left to the student whatever happens.
_TEACHERS_SHARE = 0.65
_STUDENTS_LEAST = 0.15
_FINISHING_SHARE = 0.03
_DECAY_SHARE = 0.7
_SECONDS_TO_ESTIMATE = 10
_SECONDS_BETWEEN_REPORTS = 120


@dataclass(frozen=True)
class Budget:
    """How `--minutes` is shared between teachers and their student. Without it, nothing has a limit."""

    minutes: float | None

    @property
    def seconds(self) -> float | None:
        return self.minutes and 60 * self.minutes

    def for_teachers(self, share: float = 1.0) -> float | None:
        """The seconds for a share of the teachers' work."""
        return self.seconds and share * _TEACHERS_SHARE * self.seconds

    def for_student(self, spent: float) -> float | None:
        return self.seconds and max((1 - _FINISHING_SHARE) * self.seconds - spent, _STUDENTS_LEAST * self.seconds)


def learning_rate_factor(done: float, warmup: float) -> float:
    """Warmup, stable, decay (Hu et al. 2024): a linear rise, the peak until 30% is done, and a linear fall."""
    rising = max(done / warmup, 0.02) if warmup else 1.0
    falling = max(1 - done, 0.01) / _DECAY_SHARE
    return min(rising, 1.0, falling)


class ProgressBar:
    def __init__(self) -> None:
        shown = sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
        columns = (BarColumn(), TextColumn("{task.percentage:3.0f}%  {task.description}"))
        self._progress = Progress(*columns, console=Console(stderr=True), transient=True, disable=not shown)
        self._line = self._progress.add_task("", total=1)

    def start(self) -> None:
        self._progress.start()

    def show(self, done: float, remark: str) -> None:
        self._progress.update(self._line, completed=done, description=remark)

    def stop(self) -> None:
        if self._progress.live.is_started:
            self._progress.stop()


class Stage:
    """It ends when its work is done or after `seconds`, whichever comes first."""

    def __init__(self, title: str, seconds: float | None) -> None:
        self._title = title
        self._seconds = inf if seconds is None else max(seconds, 1e-3)
        self._bar = ProgressBar()
        self._next_report = _SECONDS_TO_ESTIMATE

    def __enter__(self) -> Self:
        self._started = monotonic()
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    @property
    def elapsed(self) -> float:
        return monotonic() - self._started

    def advance(self, work_done: float) -> float:
        """From the share of the work that is done, the share of the stage. At 1 it is over."""
        elapsed = self.elapsed
        done = min(max(work_done, elapsed / self._seconds), 1.0)
        left = duration(elapsed * (1 - done) / done)
        self._bar.show(done, f"{self._title}, {left} left")
        if elapsed >= self._next_report and done < 1:
            self._next_report = int(elapsed) + _SECONDS_BETWEEN_REPORTS
            log.info(f"  {self._title}: {done:.0%}, about {left} to go")
        return done
