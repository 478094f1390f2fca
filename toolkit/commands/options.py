"""What several commands share: their options, and where their results go."""

import json
import os
import sys
from collections.abc import Collection, Iterable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any
from zlib import crc32

from toolkit.commands.flags import Flags, Parser
from toolkit.config.groups import ReadOptions
from toolkit.config.settings import flag, parse_pairs
from toolkit.console import printable, quiet
from toolkit.data.retrieval import read_documents
from toolkit.io.documents import document_files
from toolkit.io.pattern_tables import read_patterns
from toolkit.io.rows import Record
from toolkit.io.term_tables import GLOSSARY, TERMS, read_term_table
from toolkit.io.writing import is_standard_output, replacing
from toolkit.model.folder import model_path
from toolkit.model.loading import RUNTIMES, load
from toolkit.model.model import Model
from toolkit.registry import TASKS, task_class
from toolkit.task import HasLabels, TakesMinScore, TakesTerms, Task

TASK_HELP = f"{', '.join(TASKS)}, or module:Class for a task of your own"
MODEL_HELP = "a model folder, hf:USER/MODEL, or the shipped tagger en-ner"
_TERM_TABLES = {"terms": TERMS, "glossary": GLOSSARY}
# Of a polarity, the colour that people expect; other labels share the rest.
_COLOURS = {"POS": 32, "VERY_POS": 92, "NEG": 31, "VERY_NEG": 91, "NEU": 39, "PER": 35, "LOC": 36, "ORG": 33}
_OTHER_COLOURS = (34, 94, 95, 96, 93)
# JSON leaves these as they are, and some readers break a line at them or a terminal obeys them.
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}
_as_json = json.JSONEncoder(ensure_ascii=False, check_circular=False, default=str).encode


def add_model(parser: Parser) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    add_loading(parser)


def add_loading(parser: Parser) -> None:
    parser.add_argument(
        "--trust-code", is_usual=False, action="store_true", help="import the module of a task that isn't built in"
    )
    parser.add_argument(
        "--runtime", choices=RUNTIMES, is_usual=False, help="what runs the model; by default what its folder names"
    )
    parser.add_argument("--device", is_usual=False, help="run the model on torch, on this device, such as cuda or cpu")


def open_model(flags: Flags, folder: str | None = None) -> Model:
    return load(folder or flags["model"], flags.get("trust_code", False), flags.get("device"), flags.get("runtime"))


def add_head(parser: Parser) -> None:
    parser.add_argument("--task", help="the head to use, where the model has several")
    add_prediction_settings(parser)


def add_prediction_settings(parser: Parser) -> None:
    """A flag for each field of each task's `prediction_group`."""
    section = parser.add_argument_group("prediction; what is left out is as the model was trained")
    parser.add_argument(
        "--min-score",
        section=section,
        type=float,
        metavar="S",
        help="leave out spans, answers and labels below this score, and mark generated text as doubtful",
    )
    for entry in _prediction_fields().values():
        parser.add_setting(section, entry)


def prediction_settings(flags: Flags) -> dict[str, Any]:
    """As keywords of `Model.predict`. The files that they name are read here, once."""
    settings = {name: flags[name] for name in ("min_score", *_prediction_fields()) if name in flags}
    encoding = flags.get("encoding", ReadOptions.encoding)
    for name, kind in _TERM_TABLES.items():
        if name in settings:
            settings[name] = read_term_table(settings[name], kind, encoding)
    if "patterns" in settings:
        settings["patterns"] = read_patterns(settings["patterns"], encoding)
    if "documents" in settings:
        settings["documents"] = read_documents(settings["documents"], encoding)
    return settings


def _prediction_fields() -> dict[str, Any]:
    tasks = map(task_class, TASKS)
    kinds = [task.groups()[task.prediction_group] for task in tasks if task.prediction_group]
    return {entry.name: entry for kind in kinds for entry in fields(kind)}


def foreign_flags(task: str, flags: Collection[str]) -> set[str]:
    """Of these flags, those that only other tasks take."""

    def flags_of(kind: type[Task]) -> set[str]:
        own = {flag(f"{group}.{entry.name}") for group, settings in kind.groups().items() for entry in fields(settings)}
        own |= {"--" + name.partition(".")[2] for name in own if name.startswith(f"--{kind.prediction_group}.")}
        applies = {
            "--terms": issubclass(kind, TakesTerms),
            "--patterns": issubclass(kind, TakesTerms),
            "--labels": issubclass(kind, HasLabels),
            "--min-score": issubclass(kind, TakesMinScore),
            "--images": not kind.schema_type.reads_text,
            "--context": "context" in kind.inputs,
            "--cloze": "context" in kind.inputs,
        }
        return own | {name for name in applies if applies[name]}

    of_any_task = set().union(*(flags_of(task_class(name)) for name in TASKS))
    return of_any_task.intersection(flags) - flags_of(task_class(task))


def read_options(flags: Flags) -> dict[str, Any]:
    given = {entry.name: flags[entry.name] for entry in fields(ReadOptions) if entry.name in flags}
    return given | ({"columns": parse_pairs(given["columns"])} if "columns" in given else {})


def files_in_use(flags: Flags, folders: Iterable[str] | None = None) -> Iterator[Path]:
    """What a command reads beside its inputs, and so must not write to: its models, and what its settings name."""
    for folder in map(model_path, [flags["model"]] if folders is None else folders):
        yield from (path for path in folder.iterdir() if path.is_dir())
        if (folder / "config.json").is_file():
            yield folder / "config.json"
            config = json.loads((folder / "config.json").read_text("utf-8-sig"))
            yield from (folder / name for name in config.get("files", ()))
    yield from (Path(flags[name]) for name in _TERM_TABLES if name in flags)
    yield from map(Path, flags.get("patterns", ()))
    with quiet():  # reading them has told what is left out
        documents = document_files(flags.get("documents", ()))
    yield from documents


def json_line(record: Record) -> str:
    line = _as_json(record)
    return line if line.isascii() and "\x7f" not in line else line.translate(_ESCAPES)


def coloured(stretches: Iterable[tuple[str, str]]) -> str:
    parts = []
    for text, label in stretches:
        text = printable(text)
        name = printable(label)
        colour = _COLOURS.get(label) or _OTHER_COLOURS[crc32(label.encode()) % len(_OTHER_COLOURS)]
        marked = f"[{text}]({name})" if os.environ.get("NO_COLOR") else f"\x1b[1;{colour}m{text}\x1b[22m[{name}]\x1b[0m"
        parts.append(marked if label else text)
    return "".join(parts)


def write_lines(lines: Iterable[str], output: str | None) -> None:
    """To standard output, or to a file that appears only once it is whole."""
    if output is None or is_standard_output(output):
        shown = map(printable, lines) if sys.stdout.isatty() else lines
        sys.stdout.writelines(line + "\n" for line in shown)
        return
    with replacing(output) as path, path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.writelines(line + "\n" for line in lines)
