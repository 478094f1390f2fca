from functools import partial
from pathlib import Path

from toolkit.commands.flags import Flags, Parser
from toolkit.commands.options import TASK_HELP, json_line, read_options, write_lines
from toolkit.config.groups import ReadOptions
from toolkit.errors import UserError
from toolkit.io.parser import Writer
from toolkit.io.records import read_records
from toolkit.io.rows import Fields
from toolkit.io.sources import Source
from toolkit.io.table_writer import csv_lines
from toolkit.io.writing import refuse_overwriting
from toolkit.registry import task_class


def configure(parser: Parser) -> None:
    parser.example = "toolkit convert --task ner train.conll --output train.jsonl"
    parser.add_argument("files", nargs="+", metavar="FILE")
    parser.add_argument("--task", required=True, help=TASK_HELP)
    parser.add_argument("--to", metavar="FORMAT", help="jsonl (the default), csv, or for ner and sentiment conll")
    parser.add_argument("--output", metavar="FILE", help="write here, not to standard output")
    parser.add_settings(ReadOptions, "reading")


def run(flags: Flags) -> None:
    task = task_class(flags["task"])()
    paths = [Path(file) for file in flags["files"]]
    options = ReadOptions(**read_options(flags))
    output = flags.get("output")
    kind = flags.get("to", "jsonl")
    writers: dict[str, Writer] = {"jsonl": partial(map, json_line), "csv": csv_lines, **task.parser.writers()}
    if kind not in writers:
        raise UserError(f"{flags['task']} can't be written as {kind}. Choose from: {', '.join(writers)}.")
    refuse_overwriting(output, task.parser.files_read(paths, options, Fields(task.fields, options.columns)))
    folder = Path(output or "-").parent
    records = (task.parser.relocate(record, folder) for record, _ in read_records(task, Source(paths), options))
    write_lines(writers[kind](records), output)
