"""Sharing the processor with other programs."""

import os
from time import monotonic, process_time
from typing import Any

import psutil
import torch
from pytorch_lightning import Callback, Trainer

from toolkit.console import count, log

_SECONDS_BETWEEN_LOOKS = 1.0


def core_seconds_of_others() -> tuple[int, float]:
    """The cores that this process may use, and the time that other programs have spent on them so far."""
    cores = psutil.cpu_times(percpu=True)
    if hasattr(os, "sched_getaffinity"):
        cores = [times for number, times in enumerate(cores) if number in os.sched_getaffinity(0)]
    busy = sum(times.user + times.system + getattr(times, "nice", 0.0) for times in cores)
    return len(cores), busy - process_time()


class UseFreeCores(Callback):
    """Trains on only as many threads as there are free cores.

    A waiting thread spins, at each of a step's thousands of operations. Beside a busy program it spins on the very core
    that the thread it waits for needs, which makes training ten times slower than on one thread.
    """

    def __init__(self) -> None:
        self._most = torch.get_num_threads()
        self._has_told = False

    def on_train_start(self, *_: Any) -> None:
        self._looked_at = monotonic()
        self._others = core_seconds_of_others()[1]

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        waited = monotonic() - self._looked_at
        if waited < _SECONDS_BETWEEN_LOOKS:
            return
        cores, others = core_seconds_of_others()
        taken = (others - self._others) / waited
        self._looked_at += waited
        self._others = others

        # A program that competes with our threads gets only part of a core, so a part counts as a whole.
        threads = max(1, min(self._most, int(cores - taken + 0.4)))
        if threads != torch.get_num_threads():
            torch.set_num_threads(threads)
        if threads < self._most and not self._has_told:
            self._has_told = True
            log.info(f"Other programs keep the processor busy, so for now training uses {count(threads, 'thread')}.")

    def restore(self) -> None:
        torch.set_num_threads(self._most)

    def on_train_end(self, *_: Any) -> None:
        self.restore()

    def on_exception(self, *_: Any) -> None:
        self.restore()
