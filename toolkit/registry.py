"""The one place that names the tasks."""

import sys
from importlib import import_module
from pathlib import Path

from toolkit.errors import UserError, choices
from toolkit.task import Task

TASKS = {
    "ner": "toolkit.tasks.ner.task:NerTask",
    "sentiment": "toolkit.tasks.sentiment.task:SentimentTask",
    "qa": "toolkit.tasks.qa.task:QaTask",
    "translation": "toolkit.tasks.translation.task:TranslationTask",
    "summarization": "toolkit.tasks.summarization.task:SummarizationTask",
    "captioning": "toolkit.tasks.captioning.task:CaptioningTask",
}
# Each task's folder has its data module, which alone imports Lightning.
DATA_MODULES = {name: f"toolkit.tasks.{name}.datamodule:{name.capitalize()}DataModule" for name in TASKS}


def task_class(name: str) -> type[Task]:
    """A built-in task by its name, or a user's own as `module:Class`."""
    module, _, attribute = TASKS.get(name, name).partition(":")
    if not attribute or not all(part.isidentifier() for part in module.split(".")):
        raise UserError(f"There is no task {name!r}. {choices(name, TASKS)} A task of your own is module:Class.")
    if name not in TASKS and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # `python -m` looks there, and the `toolkit` script doesn't
    try:
        found = getattr(import_module(module), attribute, None)
    except ModuleNotFoundError as error:
        if name in TASKS or not f"{module}.".startswith(f"{error.name}."):
            raise
        raise UserError(f"The task {name} needs {module}.py in the working folder or on PYTHONPATH.") from None
    if not (isinstance(found, type) and issubclass(found, Task)):
        raise UserError(f"{module} has no subclass of toolkit.Task named {attribute}.")
    return found


def task_name(kind: type[Task]) -> str:
    """The name that `task_class` finds this class by."""
    path = f"{kind.__module__}:{kind.__qualname__}"
    return next((name for name, home in TASKS.items() if home == path), path)


def head_name(task: str) -> str:
    """A head's default name: its task's, without the module."""
    return task.rpartition(":")[2]
