"""Options that several commands share."""

from dataclasses import fields
from typing import Any

from toolkit.commands.flags import Flags, Parser
from toolkit.config.groups import ReadOptions
from toolkit.model.loading import load
from toolkit.model.model import Model
from toolkit.registry import TASKS, task_class
from toolkit.training.job import parse_columns

TASK_HELP = f"{', '.join(TASKS)}, or module:Class for a task of your own"


def add_model(parser: Parser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model folder")
    parser.add_argument("--trust-code", action="store_true", help="import the module of a task that isn't built in")
    parser.add_argument("--device", help="where torch runs the model, such as cuda (cpu)")


def open_model(flags: Flags) -> Model:
    return load(flags["model"], flags.get("trust_code", False), flags.get("device", "cpu"))


def add_head(parser: Parser) -> None:
    parser.add_argument("--task", help="the head to use, where the model has several")
    added: set[str] = set()
    for kind in _prediction_groups():
        names = {entry.name for entry in fields(kind)} - added
        parser.add_settings(kind, "search; what is left out is as the model was trained", only=names)
        added |= names


def prediction_settings(flags: Flags) -> dict[str, Any]:
    return {
        entry.name: flags[entry.name] for kind in _prediction_groups() for entry in fields(kind) if entry.name in flags
    }


def _prediction_groups() -> list[type]:
    tasks = map(task_class, TASKS)
    kinds = dict.fromkeys(task.groups()[task.prediction_group] for task in tasks if task.prediction_group)
    return sorted(kinds, key=lambda kind: -len(fields(kind)))


def read_options(flags: Flags) -> dict[str, Any]:
    given = {entry.name: flags[entry.name] for entry in fields(ReadOptions) if entry.name in flags}
    return given | ({"columns": parse_columns(given["columns"])} if "columns" in given else {})
