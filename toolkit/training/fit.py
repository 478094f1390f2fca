"""`toolkit.fit`"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from toolkit.console import log
from toolkit.model.model import Model
from toolkit.task import Task
from toolkit.training.job import with_config
from toolkit.training.run_folder import open_run

if TYPE_CHECKING:
    from toolkit.training.run import Outcome


def fit(task: str | type[Task] | Sequence[str | type[Task]] | None = None, **options: Any) -> Model:
    """Train a model and write its folder. `options` are those of the `fit` command, with a dict for each group."""
    outcome = fit_with({"task": task, **options})
    log.info(outcome.summary)
    if outcome.signal:
        raise KeyboardInterrupt
    return outcome.model


def fit_with(flags: Mapping[str, Any]) -> "Outcome":
    with open_run(with_config(flags)) as folder:
        # Only now, so that a mistaken flag is refused at once, and a run killed while torch loads can be resumed.
        from toolkit.training.run import train

        return train(folder)
