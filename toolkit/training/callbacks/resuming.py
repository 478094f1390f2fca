"""What lets a stopped run go on as an unbroken one would."""

from collections.abc import Mapping
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint

from toolkit.console import log
from toolkit.training.schedule import Length, ends_step
from toolkit.training.signals import Interrupted, StopSignal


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
        partial = self._file.with_suffix(".partial")
        try:
            trainer.save_checkpoint(partial, weights_only=False)
            if trainer.is_global_zero:
                partial.replace(self._file)
        except (OSError, RuntimeError) as error:
            partial.unlink(missing_ok=True)
            log.warning(f"Can't write a checkpoint ({error}). Training goes on; free some space in {partial.parent}.")
        self._saved_at = monotonic()
        self._saving_seconds = self._saved_at - started

    def on_save_checkpoint(self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint["identity"] = self._identity
