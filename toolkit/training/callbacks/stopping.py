"""How a run ends, by itself or by a signal, and what lets a stopped one go on as an unbroken one would."""

import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from datetime import timedelta
from pathlib import Path
from time import monotonic
from typing import Any, Self

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint, EarlyStopping, Timer

from toolkit.console import log
from toolkit.io.writing import atomically
from toolkit.training.optim import Length, ends_step, progress


class Interrupted(BaseException):
    """A signal's. In training it is raised on every rank at the same step, once the checkpoint is written."""


class StopSignal:
    """`number` is that of the signal that arrived, or 0. A second Ctrl-C isn't held back."""

    def __init__(self) -> None:
        self.number = 0
        self._interrupts = False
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
        if self._interrupts:
            raise Interrupted

    @contextmanager
    def interrupting(self) -> Iterator[None]:
        """For work that a signal should cut short. What follows the block still runs."""
        self._interrupts = True
        try:
            with suppress(Interrupted):
                yield
        finally:
            self._interrupts = False

    def __exit__(self, *_: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, handler or signal.SIG_DFL)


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

    def on_fit_start(self, trainer: Trainer, module: LightningModule) -> None:
        trainer.should_stop |= self.stopped  # a resumed run that had stopped stays so

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        is_ending = trainer.should_stop
        is_late = trainer.strategy.broadcast(progress(trainer) > 0.4)
        super().on_validation_end(trainer, module)
        self.stopped = trainer.should_stop and is_late and not is_ending
        trainer.should_stop = is_ending or self.stopped

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"stopped": self.stopped}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(super().state_dict() | state)
        self.stopped = state["stopped"] and not self._extended


class SeedEachBatch(Callback):
    """Dropout depends on the batch's number alone. Lightning's checkpoints don't hold the random generators."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, batch: Any, batch_index: int) -> None:
        seed = int(np.random.SeedSequence([self._seed, batch_index, trainer.global_rank]).generate_state(1)[0])
        if module.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        else:
            torch.default_generator.manual_seed(seed)


class LastCheckpoint(Checkpoint):
    """Keeps one checkpoint fresh, and on a signal writes it and ends the run without waiting for a validation.

    `ModelCheckpoint` saves by time only before a step's validation, which a resumed run then skips, and it ends the run
    on a full disk. `identity` names what the run must be resumed with: its data, tokenizer and layout of ranks.
    """

    def __init__(
        self, file: Path, minutes: float, length: Length, identity: Mapping[str, str], stop: StopSignal
    ) -> None:
        self._file = file
        self._interval = 60 * minutes
        self._length = length
        self._identity = dict(identity)
        self._stop = stop
        self._saved_at = monotonic()
        self._saving_seconds = 0.0

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._saved_at = monotonic()
        self._stop.listen()

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, batch: Any, batch_index: int) -> None:
        validates = trainer.should_stop or trainer.global_step % self._length.validate_every == 0
        if ends_step(trainer, batch_index) and not validates:
            self._save_if_due(trainer)

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if not trainer.sanity_checking and not module.diverged:
            self._save_if_due(trainer)

    def _save_if_due(self, trainer: Trainer) -> None:
        waited = monotonic() - self._saved_at
        # Tiny data ends an epoch several times a second, so saving is held to a twentieth of the time.
        epoch_ended = trainer.global_step % self._length.epoch_steps == 0 and waited >= 20 * self._saving_seconds
        due = trainer.should_stop or epoch_ended or waited >= self._interval
        signal = self._stop.number
        if trainer.world_size > 1:  # all ranks must agree
            wishes = torch.tensor([due, signal], device=trainer.strategy.root_device)
            due, signal = trainer.strategy.reduce(wishes, reduce_op="max").tolist()
        if due or signal:
            self._save(trainer)
        if signal and not trainer.should_stop:
            self._stop.number = signal
            raise Interrupted

    def _save(self, trainer: Trainer) -> None:
        started = monotonic()
        try:
            # Every rank takes part, and the first alone writes.
            with atomically(self._file) if trainer.is_global_zero else nullcontext(self._file) as path:
                trainer.save_checkpoint(path, weights_only=False)
        except (OSError, RuntimeError) as error:
            log.warning(
                f"Can't write a checkpoint ({error}). Training goes on; free some space in {self._file.parent}."
            )
        self._saved_at = monotonic()
        self._saving_seconds = self._saved_at - started

    def on_save_checkpoint(self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint["identity"] = self._identity
