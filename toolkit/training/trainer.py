"""A Lightning Trainer that suits this machine."""

import inspect
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.loggers import CSVLogger, Logger, TensorBoardLogger
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from toolkit.config.groups import TrainingSettings
from toolkit.errors import UserError, choices

# The run's own settings decide these, because they must hold across a resume and on every rank.
_MANAGED = {
    "max_time": "--minutes",
    "min_epochs": "--training.patience",
    "min_steps": "--training.patience",
    "limit_train_batches": "--trainer.max_steps",
    "limit_val_batches": "--training.validate-every",
    "val_check_interval": "--training.validate-every",
    "check_val_every_n_epoch": "--training.validate-every",
    "num_sanity_val_steps": "`check`",
    "overfit_batches": "a smaller --train file",
    "fast_dev_run": "--trainer.max_steps",
    "accumulate_grad_batches": "--training.batch-tokens",
    "gradient_clip_val": "--training.clip",
}
LENGTH_SETTINGS = ("max_epochs", "max_steps")


def has_bf16(accelerator: str) -> bool:
    """Where a CPU lacks the instructions, bfloat16 is a hundred times slower than float32."""
    if accelerator == "cpu":
        return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())
    return accelerator in ("cuda", "gpu") and torch.cuda.is_available() and torch.cuda.is_bf16_supported(False)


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


def make_trainer(given: Mapping[str, Any], settings: TrainingSettings, logs: Path) -> Trainer:
    known = list(inspect.signature(Trainer.__init__).parameters)[1:]
    for name in given:
        if name in _MANAGED:
            raise UserError(f"--trainer.{name} is set by the run itself. Use {_MANAGED[name]}.")
        if name not in known:
            raise UserError(f"Lightning's Trainer has no setting {name}. {choices(name, known)}")
    loggers: list[Logger] = [CSVLogger(logs, name="csv")]
    if settings.tensorboard:
        if not find_spec("tensorboard"):
            raise UserError("--training.tensorboard needs the tensorboard package: pip install tensorboard")
        loggers.append(TensorBoardLogger(logs, name="tensorboard"))
    # The tuned loop on a CPU is the path that is tested, so Apple's GPU is used only when asked for.
    accelerator = given.get("accelerator", "cuda" if torch.cuda.is_available() else "cpu")
    bf16 = settings.precision == "bf16" or (settings.precision == "auto" and has_bf16(accelerator))
    arguments: dict[str, Any] = {
        "accelerator": accelerator,
        "devices": 1,
        "precision": "bf16-mixed" if bf16 else "32-true",
        "logger": loggers,
        "default_root_dir": logs,
        "max_epochs": -1,
        # The pacer opens and shuts validation from step to step, through `limit_val_batches`.
        "val_check_interval": 1,
        "num_sanity_val_steps": 0,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "use_distributed_sampler": False,
    }
    arguments |= {name: value for name, value in given.items() if name not in LENGTH_SETTINGS}
    several = str(arguments["devices"]) != "1" or arguments.get("num_nodes", 1) != 1
    if arguments.get("strategy", "ddp" if several else "auto") == "ddp":
        # A step trains one head and leaves the others unused. No buffer changes, so none is broadcast.
        arguments["strategy"] = DDPStrategy(find_unused_parameters=True, broadcast_buffers=False)
    try:
        return Trainer(**arguments)
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UserError(f"Lightning refuses the --trainer settings: {error}") from None
