"""A stage of a teacher's work: its bar, its estimate, and its time limit."""

from math import inf
from time import monotonic
from typing import Self

from toolkit.console import duration, log
from toolkit.training.progress_bar import ProgressBar

_SECONDS_TO_ESTIMATE = 10
_SECONDS_BETWEEN_REPORTS = 120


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
