"""`toolkit.fit`"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from toolkit.config.threads import torch_threads
from toolkit.console import log
from toolkit.data.writing import cache_folder
from toolkit.errors import UserError
from toolkit.model.model import Model
from toolkit.task import Task
from toolkit.training.in_memory import as_files
from toolkit.training.job import plan, with_config
from toolkit.training.outcome import Outcome
from toolkit.training.run_folder import open_run


def fit(task: str | type[Task] | Sequence[str | type[Task]] | None = None, **options: Any) -> Model:
    """Train a model and write its folder. `options` are those of the `fit` command, with a dict for each group."""
    written: list[Path] = []
    with torch_threads(options.pop("threads", None)):
        try:
            outcome = fit_with(as_files({"task": task, **options}, cache_folder() / "data", written))
        except UserError:
            _delete(written)
            raise
    log.info(outcome.summary)
    if outcome.signal:
        raise KeyboardInterrupt
    _delete(written)  # a stopped run keeps them, to be resumed from
    return outcome.model


def _delete(files: list[Path]) -> None:
    for file in files:
        file.unlink(missing_ok=True)


def fit_with(flags: Mapping[str, Any]) -> Outcome:
    with open_run(with_config(flags), plan) as folder:
        # Only now, so that a mistaken flag is refused at once, and a run killed while torch loads can be resumed.
        from toolkit.training.run import train

        return train(folder)
