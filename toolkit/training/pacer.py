"""When to validate, when to write a checkpoint, and when to stop. All ranks agree on each."""

import signal
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer

from toolkit.console import log
from toolkit.errors import UserError


@dataclass(frozen=True)
class Length:
    """A run ends at `steps` or after `seconds`, whichever comes first."""

    steps: int | None
    seconds: float | None
    epoch_steps: int
    validate_every: int

    def fraction(self, steps: float, seconds: float) -> float:
        return max(steps / self.steps if self.steps else 0, seconds / self.seconds if self.seconds else 0)


class Pacer(Callback):
    """`identity` names what the run must be resumed with: its data, tokenizer and layout of ranks."""

    def __init__(self, length: Length, checkpoint: Path, identity: Mapping[str, str]) -> None:
        self.length, self._checkpoint, self._identity = length, checkpoint, dict(identity)
        self.seconds = 0.0
        self.signal = 0
        self.stopped_early = False
        self._saving_seconds = 0.0

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self._started, self._saved_at = monotonic() - self.seconds, self.seconds
        module.fraction = self.length.fraction(module.steps + 0.5, self.seconds)
        if threading.current_thread() is threading.main_thread():
            # Lightning has noted the earlier handlers by now, and puts them back when fitting ends.
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, self._on_signal)

    def _on_signal(self, number: int, _: object) -> None:
        if self.signal == number == signal.SIGINT:
            raise KeyboardInterrupt
        self.signal = number

    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        shared = [monotonic() - self._started, self.signal, self._saving_seconds, module.diverged]
        if trainer.world_size > 1:
            tensor = torch.tensor(shared, dtype=torch.float64, device=module.device)
            torch.distributed.all_reduce(tensor, torch.distributed.ReduceOp.MAX)
            shared = tensor.tolist()
        self.seconds, stop_signal, saving_seconds, module.diverged = (
            shared[0],
            int(shared[1]),
            shared[2],
            bool(shared[3]),
        )
        self.signal = self.signal or stop_signal
        module.fraction = self.length.fraction(module.steps + 0.5, self.seconds)
        finished = self.length.fraction(module.steps, self.seconds) >= 1
        trainer.should_stop = finished or bool(stop_signal) or module.diverged
        validating = not module.diverged and (finished or module.steps % self.length.validate_every == 0)
        trainer.limit_val_batches = 1.0 if validating else 0

        waited = self.seconds - self._saved_at
        # Tiny data ends an epoch several times a second, so saving is held to a twentieth of the time.
        epoch_ended = module.steps % self.length.epoch_steps == 0 and waited >= 20 * saving_seconds
        self._save_due = trainer.should_stop or epoch_ended or waited >= 60 * module.settings.checkpoint_minutes
        if self._save_due and not validating and not module.diverged:
            self._save(trainer)

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        module.history[-1]["seconds"] = round(self.seconds, 1)
        patience = module.settings.patience
        # A score can stand still while the learning rate is high, and rise again as it falls.
        if patience and module.stale >= patience and 0.4 < module.fraction < 1 and not trainer.should_stop:
            self.stopped_early = trainer.should_stop = True
        if self._save_due or trainer.should_stop:
            self._save(trainer)

    def _save(self, trainer: Trainer) -> None:
        started, partial = monotonic(), self._checkpoint.with_suffix(".partial")
        try:
            trainer.save_checkpoint(partial, weights_only=False)
            if trainer.is_global_zero:
                partial.replace(self._checkpoint)
        except (OSError, RuntimeError) as error:
            partial.unlink(missing_ok=True)
            log.warning(f"Can't write a checkpoint ({error}). Training goes on; free some space in {partial.parent}.")
        self._saved_at, self._saving_seconds = self.seconds, monotonic() - started

    def on_save_checkpoint(self, trainer: Trainer, module: Any, checkpoint: dict[str, Any]) -> None:
        # The run is one endless epoch whose batches follow from the step, so Lightning's own counters aren't needed.
        del checkpoint["loops"]
        checkpoint |= {"epoch": 0, "global_step": 0}
        checkpoint["pace"] = {"seconds": self.seconds, "identity": self._identity, "stopped_early": self.stopped_early}

    def restore(self, checkpoint: Mapping[str, Any]) -> None:
        pace = checkpoint["pace"]
        if changed := [name for name, value in self._identity.items() if pace["identity"].get(name) != value]:
            raise UserError(
                f"Can't resume: {', '.join(changed)} changed since the run began. Put it back as it was, or start "
                "again without --resume."
            )
        self.seconds, self.stopped_early = pace["seconds"], pace["stopped_early"]
