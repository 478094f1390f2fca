"""Options that several commands share."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

from toolkit.commands.flags import Flags, Parser
from toolkit.config.groups import ReadOptions
from toolkit.console import quiet
from toolkit.data.documents import document_files
from toolkit.data.retrieval import read_documents
from toolkit.data.term_tables import GLOSSARY, TERMS, read_term_table
from toolkit.model.loading import RUNTIMES, load
from toolkit.model.model import Model
from toolkit.registry import TASKS, task_class
from toolkit.training.job import parse_columns

TASK_HELP = f"{', '.join(TASKS)}, or module:Class for a task of your own"
_TERM_TABLES = {"terms": TERMS, "glossary": GLOSSARY}


def add_model(parser: Parser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model folder")
    add_loading(parser)


def add_loading(parser: Parser) -> None:
    parser.add_argument("--trust-code", action="store_true", help="import the module of a task that isn't built in")
    parser.add_argument("--runtime", choices=RUNTIMES, help="what runs the model; by default what its folder names")
    parser.add_argument("--device", help="run the model on torch, on this device, such as cuda or cpu")


def open_model(flags: Flags, folder: str | None = None) -> Model:
    return load(folder or flags["model"], flags.get("trust_code", False), flags.get("device"), flags.get("runtime"))


def add_head(parser: Parser) -> None:
    parser.add_argument("--task", help="the head to use, where the model has several")
    add_prediction_settings(parser)


def add_prediction_settings(parser: Parser) -> None:
    """A flag for each field of each task's `prediction_group`."""
    section = parser.add_argument_group("prediction; what is left out is as the model was trained")
    section.add_argument("--min-score", type=float, metavar="S", help="leave out spans and answers below this score")
    for entry in _prediction_fields().values():
        parser.add_setting(section, entry)


def prediction_settings(flags: Flags) -> dict[str, Any]:
    """As keywords of `Model.predict`. The files that they name are read here, once."""
    settings = {name: flags[name] for name in ("min_score", *_prediction_fields()) if name in flags}
    encoding = flags.get("encoding", ReadOptions.encoding)
    for name, kind in _TERM_TABLES.items():
        if name in settings:
            settings[name] = read_term_table(settings[name], kind, encoding)
    if "documents" in settings:
        settings["documents"] = read_documents(settings["documents"], encoding)
    return settings


def _prediction_fields() -> dict[str, Any]:
    tasks = map(task_class, TASKS)
    kinds = [task.groups()[task.prediction_group] for task in tasks if task.prediction_group]
    return {entry.name: entry for kind in kinds for entry in fields(kind)}


def read_options(flags: Flags) -> dict[str, Any]:
    given = {entry.name: flags[entry.name] for entry in fields(ReadOptions) if entry.name in flags}
    return given | ({"columns": parse_columns(given["columns"])} if "columns" in given else {})


def files_in_use(flags: Flags, folders: Iterable[str] | None = None) -> Iterator[Path]:
    """What a command reads beside its inputs, and so must not write to: its models, and what its settings name."""
    for folder in map(Path, [flags["model"]] if folders is None else folders):
        yield from (path for path in folder.iterdir() if path.is_dir())
        if (folder / "config.json").is_file():
            yield folder / "config.json"
            config = json.loads((folder / "config.json").read_text("utf-8-sig"))
            yield from (folder / name for name in config.get("files", ()))
    yield from (Path(flags[name]) for name in _TERM_TABLES if name in flags)
    with quiet():  # reading them has told what is left out
        documents = document_files(flags.get("documents", ()))
    yield from documents
