"""A model as a function from table to table, for engines that spread a large table over workers, such as Dask."""

from functools import lru_cache
from os import PathLike, fspath
from threading import Lock
from typing import TYPE_CHECKING, Any

from toolkit.config.process import check_threads, thread_choice
from toolkit.io.table_writer import to_frame
from toolkit.model.loading import load

if TYPE_CHECKING:
    from pandas import DataFrame

_PREDICTED_TYPES = dict.fromkeys(("label", "span", "answer", "target", "caption"), "string") | {"score": "float64"}
_loaded = lru_cache(maxsize=4)(load)
_loading = Lock()


class TablePredictor:
    """It travels to a worker as a few strings, and each worker's process loads the model once.

    `threads` are the cores for one call. Such engines make a call on each core, so it is 1. `settings` are those of
    `Model.predict`.
    """

    def __init__(self, model: str | PathLike[str], task: str | None = None, threads: int = 1, **settings: Any) -> None:
        check_threads(threads)
        self.model = fspath(model)
        self.task = task
        self.threads = threads
        self.settings = settings

    def __call__(self, table: "DataFrame") -> "DataFrame":
        """As `to_frame` gives it. A part with no rows, or with nothing found, has the same types as any other."""
        with _loading:
            model = _loaded(self.model)
        blank = dict.fromkeys(table.columns, "")
        choice = thread_choice.set(self.threads)
        try:
            found = to_frame(model.predict(table if len(table) else [blank], self.task, **self.settings))
        finally:
            thread_choice.reset(choice)
        found = found if len(table) else found.iloc[:0]
        kinds = dict(table.dtypes.items()) | _PREDICTED_TYPES
        return found.astype({name: kinds[name] for name in found if name in kinds})
