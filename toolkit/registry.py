"""The one place that names the tasks."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from toolkit.errors import UserError, choices
from toolkit.task import Task


class Entry(NamedTuple):
    """A task's classes, under toolkit.tasks. They are imported apart, since the data module alone needs Lightning."""

    task: str
    data_module: str
    native_backend: str | None = None


_TAGGER = "_tagging.native:NativeTagger"
_GENERATOR = "_generation.native:NativeGenerator"
TASKS = {
    "ner": Entry("ner.task:NerTask", "ner.datamodule:NerDataModule", _TAGGER),
    "sentiment": Entry("sentiment.task:SentimentTask", "sentiment.datamodule:SentimentDataModule", _TAGGER),
    "classification": Entry(
        "classification.task:ClassificationTask",
        "classification.datamodule:ClassificationDataModule",
        "classification.native:NativeClassifier",
    ),
    "qa": Entry("qa.task:QaTask", "qa.datamodule:QaDataModule", "qa.native:NativeReader"),
    "translation": Entry(
        "translation.task:TranslationTask", "translation.datamodule:TranslationDataModule", _GENERATOR
    ),
    "summarization": Entry(
        "summarization.task:SummarizationTask", "summarization.datamodule:SummarizationDataModule", _GENERATOR
    ),
    "captioning": Entry("captioning.task:CaptioningTask", "captioning.datamodule:CaptioningDataModule"),
}
_PACKAGE = "toolkit.tasks."


def entry_class(path: str) -> Any:
    """The class that a field of an `Entry` names."""
    module, _, name = path.partition(":")
    return getattr(import_module(_PACKAGE + module), name)


def task_class(name: str) -> type[Task]:
    """A built-in task by its name, or a user's own as `module:Class`."""
    if name in TASKS:
        return entry_class(TASKS[name].task)
    module, _, attribute = name.partition(":")
    if not attribute or not all(part.isidentifier() for part in module.split(".")):
        raise UserError(f"There is no task {name!r}. {choices(name, TASKS)} A task of your own is module:Class.")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # `python -m` looks there, and the `toolkit` script doesn't
    try:
        found = getattr(import_module(module), attribute, None)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise UserError(f"The task {name} needs {module}.py in the working folder or on PYTHONPATH.") from None
    if not (isinstance(found, type) and issubclass(found, Task)):
        raise UserError(f"{module} has no subclass of toolkit.Task named {attribute}.")
    return found


def task_name(kind: type[Task]) -> str:
    """The name that `task_class` finds this class by."""
    path = f"{kind.__module__}:{kind.__qualname__}"
    return next((name for name, entry in TASKS.items() if _PACKAGE + entry.task == path), path)


def head_name(task: str) -> str:
    """A head's default name: its task's, without the module."""
    return task.rpartition(":")[2]
