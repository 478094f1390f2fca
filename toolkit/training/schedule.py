"""How long a run is, how far it has come, and the learning rate there."""

from dataclasses import dataclass

from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import Timer

_DECAY_SHARE = 0.7


@dataclass(frozen=True)
class Length:
    """A run ends at `steps` or after `seconds`, whichever comes first. Steps are the optimizer's."""

    steps: int | None
    seconds: float | None
    epoch_steps: int
    validate_every: int


def progress(trainer: Trainer, steps_ahead: float = 0.0) -> float:
    """The share of the run that is done: of its steps or, if that is more, of its time."""
    done = (trainer.global_step + steps_ahead) / max(trainer.estimated_stepping_batches, 1)
    for callback in trainer.callbacks:  # type: ignore[attr-defined]
        if isinstance(callback, Timer) and (remaining := callback.time_remaining()) is not None:
            elapsed = callback.time_elapsed()
            done = max(done, elapsed / (elapsed + remaining))
    return done


def learning_rate_factor(done: float, warmup: float) -> float:
    """Warmup, stable, decay (Hu et al. 2024): a linear rise, the peak until 30% is done, and a linear fall."""
    rising = max(done / warmup, 0.02) if warmup else 1.0
    falling = max(1 - done, 0.01) / _DECAY_SHARE
    return min(rising, 1.0, falling)


def ends_step(trainer: Trainer, batch_index: int) -> bool:
    """Whether the optimizer steps after this batch, which it doesn't while gradients accumulate."""
    return (batch_index + 1) % trainer.accumulate_grad_batches == 0
