"""A Lightning Trainer that suits this machine."""

import inspect
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from numbers import Integral
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import CSVLogger, Logger, TensorBoardLogger
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from toolkit.config.groups import TrainingSettings
from toolkit.errors import UserError, choices
from toolkit.nn.hardware import has_bf16
from toolkit.training.job import has_several_devices
from toolkit.training.schedule import Length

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
            raise UserError(f"--trainer.{name} must be a whole number above 0.")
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
