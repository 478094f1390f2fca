"""Lightning's Trainer as `fit` and `pretrain` run it: suited to this machine, with a checkpoint and a clean stop."""

import inspect
import logging
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from math import isfinite
from numbers import Integral
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningDataModule, Trainer
from pytorch_lightning.loggers import CSVLogger, Logger, TensorBoardLogger
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from toolkit.config.groups import RunOptions, TrainingSettings
from toolkit.config.process import long_lived_objects_frozen, thread_choice
from toolkit.console import count, duration, log, quiet
from toolkit.errors import UserError, choices
from toolkit.model.migrate import resume_point
from toolkit.nn.hardware import has_bf16
from toolkit.training.base_module import BaseModule
from toolkit.training.callbacks.cores import UseFreeCores
from toolkit.training.callbacks.display import Display
from toolkit.training.callbacks.gradients import SparseTables
from toolkit.training.callbacks.stopping import (
    Deadline,
    Interrupted,
    LastCheckpoint,
    LateEarlyStopping,
    SeedEachBatch,
    StopSignal,
)
from toolkit.training.callbacks.weights import BestWeights
from toolkit.training.optim import Length
from toolkit.training.options import has_several_devices
from toolkit.training.run_folder import RunFolder

# A run is one stream of batches with no epochs of Lightning's, so its own settings decide these.
_MANAGED = {
    "max_time": "--minutes",
    "min_epochs": "--training.patience",
    "min_steps": "--training.patience",
    "limit_train_batches": "--trainer.max_steps",
    "limit_val_batches": "--training.validate-every",
    "val_check_interval": "--training.validate-every",
    "check_val_every_n_epoch": "--training.validate-every",
    "overfit_batches": "a smaller --train file",
}
_LENGTH_SETTINGS = ("max_epochs", "max_steps")


@dataclass(frozen=True)
class Layout:
    """Where a run computes. `device` is this rank's."""

    device: torch.device
    ranks: int
    batches_per_step: int


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Lightning's banners and advice are for those who write a Trainer's code, not for those who run `fit`."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
        try:
            for logger in loggers:
                logger.setLevel(logging.ERROR)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)


@contextmanager
def quiet_run(folder: RunFolder) -> Iterator[None]:
    """Only the first rank speaks, and the caller's random generator stays as it is."""
    with quiet_lightning(), quiet(not folder.is_first_rank), torch.random.fork_rng([]):
        yield


def layout_of(given: Mapping[str, Any]) -> Layout:
    """Checks the `--trainer.*` settings, and asks Lightning what they come to."""
    known = list(inspect.signature(Trainer.__init__).parameters)[1:]
    for name in given:
        if name in _MANAGED:
            raise UserError(f"--trainer.{name} is set by the run itself. Use {_MANAGED[name]}.")
        if name not in known:
            raise UserError(f"Lightning's Trainer has no setting {name}. {choices(name, known)}")
    for name in (*_LENGTH_SETTINGS, "accumulate_grad_batches"):
        value = given.get(name)
        if value is not None and not (isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0):
            raise UserError(f"--trainer.{name} must be an integer above 0.")
    trainer = _trainer(given, {"logger": False})
    return Layout(
        trainer.strategy.root_device, trainer.world_size, trainer.world_size * trainer.accumulate_grad_batches
    )


def step_limit(epochs: int | None, given: Mapping[str, Any], epoch_steps: int) -> int | None:
    """The fewest steps that --epochs, --trainer.max_epochs and --trainer.max_steps allow."""
    epochs = epochs or given.get("max_epochs")
    limits = [epochs and epochs * epoch_steps, given.get("max_steps")]
    return min((int(limit) for limit in limits if limit), default=None)


def make_trainer(
    given: Mapping[str, Any], settings: TrainingSettings, logs: Path, length: Length, callbacks: list[Callback]
) -> Trainer:
    loggers: list[Logger] = [CSVLogger(logs, name="csv")]
    if settings.tensorboard:
        if not find_spec("tensorboard"):
            raise UserError("--training.tensorboard needs the tensorboard package: pip install tensorboard")
        loggers.append(TensorBoardLogger(logs, name="tensorboard"))
    bf16 = settings.precision == "bf16" or (settings.precision == "auto" and has_bf16(_accelerator(given)))
    defaults = {
        "precision": "bf16-mixed" if bf16 else "32-true",
        "logger": loggers,
        "default_root_dir": logs,
        "max_epochs": -1,
        "max_steps": length.steps or -1,
        "check_val_every_n_epoch": None,
        "val_check_interval": length.validate_every * int(given.get("accumulate_grad_batches", 1)),
        "num_sanity_val_steps": 0,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "use_distributed_sampler": False,
    }
    own = given.get("callbacks") or []
    # Among the callbacks is the run's checkpoint, which takes the place of Lightning's usual one.
    fixed = {"callbacks": [*(own if isinstance(own, list) else [own]), *callbacks], "enable_checkpointing": True}
    return _trainer({**given, **fixed}, defaults)


def _accelerator(given: Mapping[str, Any]) -> Any:
    """The tuned loop on a CPU is the path that is tested, so Apple's GPU is used only when asked for."""
    return given.get("accelerator", "cuda" if torch.cuda.is_available() else "cpu")


def _trainer(given: Mapping[str, Any], defaults: Mapping[str, Any]) -> Trainer:
    arguments = {"accelerator": _accelerator(given), "devices": 1, **defaults}
    arguments |= {name: value for name, value in given.items() if name not in _LENGTH_SETTINGS}
    several = has_several_devices(arguments)
    if not several:  # or Lightning would take its rank from a cluster's variables
        arguments.setdefault("plugins", [LightningEnvironment()])
    if arguments.get("strategy", "ddp" if several else "auto") == "ddp":
        arguments["strategy"] = DDPStrategy(find_unused_parameters=True)  # a step trains one head of several
    try:
        return Trainer(**arguments)
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UserError(f"Lightning refuses the --trainer settings: {error}") from None


def fit_module(
    module: BaseModule,
    data: LightningDataModule,
    run: RunOptions,
    given: Mapping[str, Any],
    folder: RunFolder,
    length: Length,
    identity: Mapping[str, str],
    stop: StopSignal,
) -> dict[str, Any]:
    """Gives what config.json keeps of the run. The module then holds its best weights.

    `given` are the `--trainer.*` settings. `identity` names what a resumed run must find unchanged.
    """
    settings = module.settings
    deadline = Deadline(length.seconds)
    early_stopping = LateEarlyStopping(settings.patience, folder.extended)
    callbacks: list[Callback] = [SeedEachBatch(run.seed), deadline, Display(length, deadline)]
    callbacks.append(SparseTables(module.input_tables()))
    if "OMP_NUM_THREADS" not in os.environ and not thread_choice.get():  # else the user chose, and results repeat
        callbacks.append(UseFreeCores())
    if settings.patience:
        callbacks.append(early_stopping)
    if folder.is_trial:
        log.info("This is a trial of training and validation. With --trainer.fast_dev_run, no model is written.")
    else:
        callbacks.append(LastCheckpoint(folder.checkpoint, settings.checkpoint_minutes, length, identity, stop))
    trainer = make_trainer(given, settings, folder.path / "logs", length, callbacks)

    resumed = run.resume and folder.checkpoint.exists()
    first_step = _check_resumable(folder.checkpoint, module, identity) if resumed else 0
    folder.start()
    log.info(f"Resuming at step {first_step:,}." if resumed else _announcement(module, length, trainer))

    interrupted = False
    device = trainer.strategy.root_device
    with torch.random.fork_rng([device] if device.type == "cuda" else []), long_lived_objects_frozen():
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
        "seed": run.seed,
        "steps": trainer.global_step,
        "epochs": round(trainer.global_step / length.epoch_steps, 2),
        "seconds": round(deadline.time_elapsed(), 1),
        "training": asdict(settings),
        "history": [entry | {"losses": _finite(entry["losses"])} for entry in module.history],
    }
    return facts | ({"stopped": True} if interrupted else {})


def _check_resumable(file: Path, module: BaseModule, identity: Mapping[str, str]) -> int:
    """The step that the checkpoint is at."""
    try:
        checkpoint = torch.load(file, "cpu", weights_only=True)
        step, stored = resume_point(checkpoint)
    except Exception as error:  # torch raises whatever its zip reader and unpickler do
        raise UserError(f"{file} is damaged ({error!r:.100}). Delete it to resume from the start.") from None
    if changed := [name for name, value in identity.items() if stored.get(name, "") not in (value, None)]:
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
    return step


def _announcement(module: BaseModule, length: Length, trainer: Trainer) -> str:
    parameters = sum(weight.numel() for weight in module.parameters() if weight.requires_grad)
    limits = []
    if length.steps:
        limits.append(count(round(length.steps / length.epoch_steps) or 1, "epoch"))
    if length.seconds:
        limits.append(duration(length.seconds))
    precision = {"bf16-mixed": "bf16", "32-true": "fp32"}.get(trainer.precision, trainer.precision)
    devices = f"{trainer.world_size} x " if trainer.world_size > 1 else ""
    device = trainer.strategy.root_device.type
    return f"Training {parameters:,} parameters for {' or '.join(limits)}, on {devices}{device} in {precision}."


def _report_divergence(module: BaseModule, step: int) -> None:
    problem = f"The loss turned NaN at step {step:,}"
    if len(module.history) <= 1:  # the stop itself validates once
        raise UserError(f"{problem}, before any validation. Lower --training.learning-rate.")
    log.warning(f"{problem}. The best weights are kept; a lower --training.learning-rate should avoid this.")


def _finite(losses: dict[str, float]) -> dict[str, float]:
    return {name: loss for name, loss in losses.items() if isfinite(loss)}
