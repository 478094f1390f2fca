"""Ctrl-C and SIGTERM, held back until a run can stop without loss."""

import signal
import threading
from typing import Any, Self


class Interrupted(Exception):
    """Raised on every rank at the same step, once the checkpoint is written."""


class StopSignal:
    """`number` is that of the signal that arrived, or 0. A second Ctrl-C isn't held back."""

    def __init__(self) -> None:
        self.number = 0
        self._earlier: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # no other thread may set handlers
            self._earlier = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        return self

    def listen(self) -> None:
        """Lightning sets handlers of its own when fitting starts and ends, so this is called after each."""
        for number in self._earlier:
            signal.signal(number, self._note)

    def _note(self, number: int, _: object) -> None:
        if self.number == number == signal.SIGINT:
            raise KeyboardInterrupt
        self.number = number

    def __exit__(self, *_: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, handler or signal.SIG_DFL)
