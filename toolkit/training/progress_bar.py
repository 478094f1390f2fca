"""A bar that shows on a terminal and nowhere else."""

import logging
import sys

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from toolkit.console import log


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
