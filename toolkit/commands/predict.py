import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from toolkit.commands.documents import document_pairs, rewrite_documents
from toolkit.commands.flags import Flags, Parser
from toolkit.commands.options import (
    MODEL_HELP,
    add_head,
    add_loading,
    coloured,
    files_in_use,
    json_line,
    open_model,
    prediction_settings,
    read_options,
    write_lines,
)
from toolkit.config.groups import ReadOptions
from toolkit.config.process import collect_seldom
from toolkit.console import log
from toolkit.errors import BadRecord, UserError
from toolkit.io.documents import UNITS
from toolkit.io.inputs import Failed, file_inputs, input_files, names_a_file
from toolkit.io.rows import Record
from toolkit.io.table_writer import is_table, table_rows, write_table
from toolkit.io.writing import refuse_overwriting
from toolkit.model.model import Model, without_added_keys
from toolkit.reports.remarks import Remarks
from toolkit.task import Task


def add_inputs(parser: Parser) -> None:
    parser.usage = "%(prog)s MODEL [TEXT ... | --input PATH ...] [options]"
    parser.add_argument("model", nargs="?", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("texts", nargs="*", metavar="TEXT", help="texts, questions, or images and folders of them")
    parser.add_argument(
        "--input", nargs="+", action="extend", metavar="PATH", help="files and folders; with no inputs, standard input"
    )
    parser.add_argument("--unit", choices=UNITS, help="one input of plain text: a document in a folder, else a line")
    parser.add_argument("--context", metavar="TEXT", help="the text that questions are about")
    add_loading(parser)
    parser.add_settings(ReadOptions, "reading")
    add_head(parser)


def configure(parser: Parser) -> None:
    parser.example = (
        'toolkit predict runs/mine "Ana Lund left Oslo on Monday."\n'
        "toolkit predict runs/mine --input texts.txt --output names.csv"
    )
    add_inputs(parser)
    parser.add_argument(
        "--output",
        metavar="FILE",
        help="write here; .csv, .tsv, .xlsx and .parquet give a table; a translator keeps a document's kind",
    )
    parser.add_argument("--format", choices=("jsonl", "text"), help="JSON Lines, or one line of text for each input")


def named_model(flags: Flags) -> Model:
    if "model" not in flags:
        if len(flags.get("input", ())) < 2:
            raise UserError("Name the model's folder first, as in: MODEL --input FILE")
        flags["model"] = flags["input"].pop()  # as in `--input FILE MODEL`
    return open_model(flags)


def inputs(task: Task, flags: Flags, output_flag: str) -> Iterator[Record]:
    """The checked inputs. It is refused at once to write over one of their files."""
    shared = {"context": flags["context"]} if "context" in flags else {}
    if shared and "context" not in task.inputs:
        reason = "--documents takes its place" if "documents" in flags else "this task takes none"
        raise UserError(f"--context goes with questions, and {reason}. Leave it out.")
    texts = flags.get("texts")
    if texts and ("input" in flags or "unit" in flags):
        raise UserError("Give the inputs either as arguments or with --input and --unit, not both.")
    output = flags.get(output_flag.removeprefix("--"))
    files = [] if texts else input_files(task, flags.get("input", ["-"]), flags.get("unit"))
    refuse_overwriting(output, [*(file.path for file in files), *files_in_use(flags)], output_flag)
    if texts:
        records = _argument_inputs(task, texts, shared, output, output_flag)
    else:
        records = file_inputs(task, files, ReadOptions(**read_options(flags)), shared)
    return records if task.schema.reads_text else _sparing_images(records, task, output, output_flag)


def _argument_inputs(task: Task, texts: list[str], shared: Record, output: str | None, flag: str) -> Iterator[Record]:
    paths = [text for text in texts if task.schema.reads_text and names_a_file(text)]
    refuse_overwriting(output, [path for path in paths if Path(path).is_file()], flag)
    if paths:
        log.warning(f"{paths[0]} is taken as the text itself. To read what it holds, write: --input {paths[0]}")
    for number, text in enumerate(texts, 1):
        try:
            yield from (task.input(shared | {task.inputs[0]: item}) for item in task.parser.expand(text))
        except BadRecord as error:
            raise UserError(f"Input {number}: {error}") from None


def _sparing_images(records: Iterator[Record], task: Task, output: str | None, flag: str) -> Iterator[Record]:
    for record in records:
        if image := record.get(task.inputs[0]):
            refuse_overwriting(output, [image], flag)
        yield record


def run(flags: Flags) -> None:
    collect_seldom()
    model = named_model(flags)
    name = model.head(flags.get("task"))
    task = model.configured(name, prediction_settings(flags))
    if documents := document_pairs(task, flags):
        rewrite_documents(documents, task, model.predictor(name), flags)
        return
    records = inputs(task, flags, "--output")
    output = flags.get("output")
    on_terminal = output is None and "format" not in flags and sys.stdout.isatty()
    if on_terminal:
        records = map(without_added_keys, records)  # they would be shown as ours
    outputs = model.redacted(_outputs(model, name, task, records, flags), name, task)
    if on_terminal:
        for record in outputs:
            print(coloured([(record["error"], "error")] if type(record) is Failed else task.view.display(record)))
    elif flags.get("format") == "text":
        write_lines((_text_line(task, record) for record in outputs), output)
    else:
        write_records(task, outputs, output, as_json="format" in flags)


def write_records(task: Task, records: Iterable[Record], output: str | None, as_json: bool = False) -> None:
    """As JSON Lines, or as the table that the output's suffix asks for."""
    if output:
        folder = Path(output).parent
        records = (record if type(record) is Failed else task.parser.relocate(record, folder) for record in records)
    if output and is_table(output) and not as_json:
        write_table(table_rows(records), output)
    else:
        write_lines(map(json_line, records), output)


def _outputs(model: Model, name: str, task: Task, records: Iterator[Record], flags: Flags) -> Iterator[Record]:
    is_typed = not flags.get("texts") and not {"input", "unit"} & flags.keys() and sys.stdin.isatty()
    if is_typed:
        log.info("Type one input a line. Ctrl-D (Ctrl-Z on Windows) ends.")
    remarks = Remarks(task, "input")
    for group in ([record] for record in records) if is_typed else [records]:
        for record, prediction in model.predictions(group, name, task, flags.get("min_score")):
            remarks.note(record, prediction)
            yield model.output(record, prediction, task)
    remarks.say(flags.get("min_score"))


def _text_line(task: Task, record: Record) -> str:
    return "" if type(record) is Failed else " ".join(task.view.plain_text(record).splitlines())
