"""Lightning's fitting as `fit` and `pretrain` run it: with a length, a checkpoint, a display and a clean stop."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from math import isfinite
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningDataModule, Trainer

from toolkit.config.threads import thread_choice
from toolkit.console import count, duration, log
from toolkit.errors import UserError
from toolkit.training.base_module import BaseModule
from toolkit.training.callbacks.best_weights import BestWeights
from toolkit.training.callbacks.cores import UseFreeCores
from toolkit.training.callbacks.display import Display
from toolkit.training.callbacks.resuming import LastCheckpoint, SeedEachBatch
from toolkit.training.callbacks.stopping import Deadline, LateEarlyStopping
from toolkit.training.migration import comparable, identity_of
from toolkit.training.run_folder import RunFolder
from toolkit.training.schedule import Length
from toolkit.training.signals import Interrupted, StopSignal
from toolkit.training.trainer import make_trainer


@dataclass
class Fitted:
    """`facts` is what config.json keeps about the run."""

    trainer: Trainer
    facts: dict[str, Any]


def fit_module(
    module: BaseModule,
    data: LightningDataModule,
    folder: RunFolder[Any],
    length: Length,
    identity: Mapping[str, str],
    stop: StopSignal,
) -> Fitted:
    """Afterwards the module holds its best weights. `identity` names what a resumed run must find unchanged."""
    job = folder.job
    settings = module.settings
    deadline = Deadline(length.seconds)
    early_stopping = LateEarlyStopping(settings.patience, folder.extended)
    callbacks: list[Callback] = [SeedEachBatch(job.run.seed), deadline, Display(length, deadline)]
    if "OMP_NUM_THREADS" not in os.environ and not thread_choice.get():  # else the user chose, and results repeat
        callbacks.append(UseFreeCores())
    if settings.patience:
        callbacks.append(early_stopping)
    if not job.trainer.get("fast_dev_run"):
        callbacks.append(LastCheckpoint(folder.checkpoint, settings.checkpoint_minutes, length, identity, stop))
    trainer = make_trainer(job.trainer, settings, folder.path / "logs", length, callbacks)

    resumed = job.run.resume and folder.checkpoint.exists()
    unchanged = comparable(identity, folder.began_in_format)
    first_step = _check_resumable(folder.checkpoint, module, unchanged) if resumed else 0
    if not job.trainer.get("fast_dev_run"):
        folder.start()
    log.info(f"Resuming at step {first_step:,}." if resumed else _announcement(module, length, trainer))

    interrupted = False
    device = trainer.strategy.root_device
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        try:
            trainer.fit(module, data, ckpt_path=folder.checkpoint if resumed else None, weights_only=True)
        except Interrupted:
            interrupted = True
            best = next(one for one in trainer.callbacks if isinstance(one, BestWeights))  # type: ignore[attr-defined]
            best.on_fit_end(trainer, module)
    stop.listen()

    if module.diverged:
        _report_divergence(module, trainer.global_step)
    elif trainer.global_step == first_step:
        log.info("This run has finished. A larger --epochs or --minutes extends it.")
    elif early_stopping.stopped:
        log.info(f"Stopped early: no better score in {count(early_stopping.wait_count, 'validation')}.")
    facts = {
        "seed": job.run.seed,
        "steps": trainer.global_step,
        "epochs": round(trainer.global_step / length.epoch_steps, 2),
        "seconds": round(deadline.time_elapsed(), 1),
        "training": asdict(settings),
        "history": [entry | {"losses": _finite(entry["losses"])} for entry in module.history],
    }
    return Fitted(trainer, facts | ({"stopped": True} if interrupted else {}))


def _check_resumable(file: Path, module: BaseModule, identity: Mapping[str, str]) -> int:
    """The step that the checkpoint is at."""
    try:
        checkpoint = torch.load(file, "cpu", weights_only=True)
        stored = identity_of(checkpoint)
    except Exception as error:  # torch raises whatever its zip reader and unpickler do
        raise UserError(f"{file} is damaged ({error!r:.100}). Delete it to resume from the start.") from None
    if changed := [name for name, value in identity.items() if stored.get(name) != value]:
        raise UserError(
            f"Can't resume: {', '.join(changed)} changed since the run began. Put it back as it was, or start "
            "again without --resume."
        )
    # The image cache was just filled from the new weights, and the checkpoint would bring back the old ones.
    frozen = {name: weight for name, weight in module.named_parameters() if not weight.requires_grad}
    if not all(torch.equal(weight, checkpoint["state_dict"].get(name, weight)) for name, weight in frozen.items()):
        raise UserError(
            "Can't resume: the frozen weights of --cnn.weights or --init changed since the run began. Put them back "
            "as they were, or start again without --resume."
        )
    return int(checkpoint["training"]["steps"] if "training" in checkpoint else checkpoint["global_step"])


def _announcement(module: BaseModule, length: Length, trainer: Trainer) -> str:
    weights = sum(weight.numel() for weight in module.parameters() if weight.requires_grad)
    limits = []
    if length.steps:
        limits.append(count(round(length.steps / length.epoch_steps) or 1, "epoch"))
    if length.seconds:
        limits.append(duration(length.seconds))
    precision = {"bf16-mixed": "bf16", "32-true": "fp32"}.get(trainer.precision, trainer.precision)
    devices = f"{trainer.world_size} x " if trainer.world_size > 1 else ""
    device = trainer.strategy.root_device.type
    return f"Training {weights:,} weights for {' or '.join(limits)}, on {devices}{device} in {precision}."


def _report_divergence(module: BaseModule, step: int) -> None:
    problem = f"The loss turned NaN at step {step:,}"
    if len(module.history) <= 1:  # the stop itself validates once
        raise UserError(f"{problem}, before any validation. Lower --training.learning-rate.")
    log.warning(f"{problem}. The best weights are kept; a lower --training.learning-rate should avoid this.")


def _finite(losses: dict[str, float]) -> dict[str, float]:
    return {name: loss for name, loss in losses.items() if isfinite(loss)}
