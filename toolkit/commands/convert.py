from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from toolkit.commands.flags import Flags, Parser
from toolkit.commands.options import TASK_HELP, read_options
from toolkit.commands.output import json_line, write_lines
from toolkit.config.groups import ReadOptions
from toolkit.data.formats.csv_writer import csv_lines
from toolkit.data.reading import read_records
from toolkit.data.rows import Record
from toolkit.data.sources import Source
from toolkit.errors import UserError
from toolkit.registry import task_class


def configure(parser: Parser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE")
    parser.add_argument("--task", required=True, help=TASK_HELP)
    parser.add_argument("--to", metavar="FORMAT", help="jsonl (the default), csv, or for ner and sentiment conll")
    parser.add_argument("--output", metavar="FILE", help="write here, not to standard output")
    parser.add_settings(ReadOptions, "reading")


def run(flags: Flags) -> None:
    task, source = task_class(flags["task"])(), Source([Path(file) for file in flags["files"]])
    writers: dict[str, Callable[[Iterable[Record]], Iterable[str]]] = {
        "jsonl": partial(map, json_line),
        "csv": csv_lines,
    }
    writers |= task.reader.writers()
    output, kind = flags.get("output"), flags.get("to", "jsonl")
    if kind not in writers:
        raise UserError(f"{flags['task']} can't be written as {kind}. Choose from: {', '.join(writers)}.")
    read = read_records(task, source, ReadOptions(**read_options(flags)))
    write_lines(writers[kind](task.reader.relocate(record, Path(output or "-").parent) for record, _ in read), output)
