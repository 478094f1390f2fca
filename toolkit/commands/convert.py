from pathlib import Path

from toolkit.commands.flags import Flags, Parser
from toolkit.commands.options import TASK_HELP, read_options
from toolkit.commands.output import json_line, write_lines
from toolkit.data.sources import Source
from toolkit.reading import read_records
from toolkit.registry import task_class
from toolkit.settings import ReadOptions


def configure(parser: Parser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE")
    parser.add_argument("--task", required=True, help=TASK_HELP)
    parser.add_argument("--output", metavar="FILE", help="write here, not to standard output")
    parser.add_settings(ReadOptions, "reading")


def run(flags: Flags) -> None:
    task, source = task_class(flags["task"])(), Source([Path(file) for file in flags["files"]])
    output = flags.get("output")
    read = read_records(task, source, ReadOptions(**read_options(flags)))
    write_lines((json_line(task.relocate(record, Path(output or "-").parent)) for record, _ in read), output)
