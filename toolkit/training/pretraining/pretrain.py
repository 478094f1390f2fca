"""`toolkit.pretrain`"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolkit.config.threads import torch_threads
from toolkit.training.job import with_config
from toolkit.training.outcome import Outcome
from toolkit.training.pretraining.job import plan
from toolkit.training.run_folder import open_run

if TYPE_CHECKING:
    from toolkit.model.backbone import Backbone


def pretrain(text: str | Path | list[str | Path] | None = None, **options: Any) -> "Backbone":
    """Train a backbone on raw text and write its folder. `options` are those of the `pretrain` command."""
    with torch_threads(options.pop("threads", None)):
        outcome = pretrain_with({"text": text, **options})
    if outcome.signal:
        raise KeyboardInterrupt
    backbone: Backbone = outcome.model.network.backbone
    return backbone


def pretrain_with(flags: Mapping[str, Any]) -> Outcome:
    with open_run(with_config(flags), plan) as folder:
        from toolkit.training.pretraining.run import train  # only now, so that a mistaken flag is refused at once

        return train(folder)
