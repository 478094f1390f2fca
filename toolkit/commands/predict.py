import sys
from collections.abc import Iterator
from pathlib import Path

from toolkit.commands.flags import Flags, Parser
from toolkit.commands.options import add_head, add_model, open_model, prediction_settings, read_options
from toolkit.commands.output import coloured, json_line, write_lines
from toolkit.config.groups import ReadOptions
from toolkit.console import count, log
from toolkit.data.files import STDIN
from toolkit.data.reading import read_inputs
from toolkit.data.rows import Record
from toolkit.errors import BadRecord, UserError
from toolkit.task import Task


def add_inputs(parser: Parser) -> None:
    add_model(parser)
    parser.add_argument("texts", nargs="*", metavar="TEXT", help="texts, questions, or images and folders of them")
    parser.add_argument("--input", metavar="FILE", help="a file of inputs; with neither, standard input is read")
    parser.add_argument("--context", metavar="TEXT", help="the text that questions are about")
    parser.add_settings(ReadOptions, "reading")
    add_head(parser)


def configure(parser: Parser) -> None:
    add_inputs(parser)
    parser.add_argument("--output", metavar="FILE", help="write here, not to standard output")
    parser.add_argument("--format", choices=("jsonl", "text"), help="JSON Lines, or one line of text for each input")


def inputs(task: Task, flags: Flags) -> Iterator[Record]:
    options = ReadOptions(**read_options(flags))
    shared = {"context": flags["context"]} if "context" in flags else {}
    if shared and "context" not in task.inputs:
        raise UserError("--context goes with questions, and this task takes none. Leave it out.")
    if not flags.get("texts"):
        source = flags.get("input", "-")
        yield from read_inputs(task, STDIN if source == "-" else Path(source), options, shared)
        return
    if "input" in flags:
        raise UserError("Give the inputs either as arguments or with --input, not both.")
    for number, text in enumerate(flags["texts"], 1):
        try:
            yield from (task.input(shared | {task.inputs[0]: item}) for item in task.reader.expand(text))
        except BadRecord as error:
            raise UserError(f"Input {number}: {error}") from None


def run(flags: Flags) -> None:
    model = open_model(flags)
    name, settings = model.head(flags.get("task")), prediction_settings(flags)
    task, records = model.tasks[name], inputs(model.tasks[name], flags)
    if not flags.get("texts") and "input" not in flags and sys.stdin.isatty():
        log.info("Type one input a line. Ctrl-D (Ctrl-Z on Windows) ends.")
        predictions: Iterator[Record] = (done for one in records for done in model.stream([one], name, **settings))
    else:
        predictions = model.stream(records, name, **settings)
    predictions = _noting_cuts(predictions)
    output = flags.get("output")
    if flags.get("format") == "text":
        lines = (
            "" if "error" in record else " ".join(task.view.plain_text(record).splitlines()) for record in predictions
        )
        write_lines(lines, output)
    elif output is None and "format" not in flags and sys.stdout.isatty():
        for record in predictions:
            print(coloured([(record["error"], "error")] if "error" in record else task.view.display(record)))
    else:
        folder = Path(output).parent if output else None
        moved = (
            task.reader.relocate(record, folder) if folder and "error" not in record else record
            for record in predictions
        )
        write_lines(map(json_line, moved), output)


def _noting_cuts(predictions: Iterator[Record]) -> Iterator[Record]:
    cut = 0
    for record in predictions:
        cut += bool(record.get("truncated"))
        yield record
    if cut:
        log.warning(f'{count(cut, "input")} ran past what the model reads. Their records say "truncated": true.')
