from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from toolkit.commands.flags import Flags, Parser
from toolkit.commands.options import read_options
from toolkit.commands.serve import add_listening, listening
from toolkit.config.groups import ReadOptions
from toolkit.console import count, log, quiet
from toolkit.errors import UserError
from toolkit.io.documents import UNITS
from toolkit.io.inputs import Failed, InputFile, file_inputs, input_files
from toolkit.io.label_lists import read_labels
from toolkit.io.records import read_records
from toolkit.io.rows import Record, Report
from toolkit.io.sources import Source
from toolkit.io.writing import refuse_overwriting
from toolkit.model.folder import model_folder
from toolkit.registry import TASKS, task_class
from toolkit.serving.labelling.decisions import Decisions, key_of
from toolkit.task import HasLabels, Task

# A browser draws no more at once without a wait, and nobody checks more in one go.
_LONGEST_TEXT = 20_000
_SHUTDOWN_SECONDS = 3


def configure(parser: Parser) -> None:
    parser.example = "toolkit label --task ner --input notes/ --labels PERSON,DRUG --output labels.jsonl"
    tasks = [name for name in TASKS if issubclass(task_class(name), HasLabels)]
    parser.add_argument("--task", choices=tasks, required=True)
    parser.add_argument("--input", nargs="+", action="extend", metavar="PATH", required=True, help="files and folders")
    parser.add_argument("--labels", metavar="A,B|FILE", help="names with commas, or a file with descriptions")
    parser.add_argument("--output", metavar="FILE", required=True, help="JSON Lines; the same command goes on with it")
    parser.add_argument("--init", metavar="MODEL", help="what gives the first guesses, and is trained further")
    parser.add_argument("--unit", choices=UNITS, help="one input of plain text: a document in a folder, else a line")
    parser.add_settings(ReadOptions, "reading", only=("columns", "encoding", "skip_bad"))
    add_listening(parser)


def run(flags: Flags) -> None:
    import uvicorn

    from toolkit.serving.labelling.app import create_app
    from toolkit.serving.labelling.desk import Desk

    name = flags["task"]
    task = task_class(name)()
    options = ReadOptions(**read_options(flags))
    output = Path(flags["output"])
    if output.suffix.lower() not in (".jsonl", ".ndjson"):
        raise UserError(f"The labels are written as JSON Lines. Give --output {output.with_suffix('.jsonl')}")
    files = input_files(task, flags["input"], flags.get("unit"))
    refuse_overwriting(output, [file.path for file in files])
    inputs = _inputs(task, files, options)
    given = _given_labels(task, files, options, inputs)

    init = flags.get("init")
    earlier = model_folder(init).tasks().get(name) if init and init not in ("auto", "none") else None
    if "labels" in flags:
        labels = read_labels(flags["labels"], options.encoding)
    else:
        found = sorted({label for record in given.values() for label in task.schema.labels(record)})
        labels = dict.fromkeys(earlier.label_names() if isinstance(earlier, HasLabels) else found, "")

    with _held(output), listening(flags, "read and label the texts") as (listener, guard, url):
        desk = Desk(name, task, inputs, given, labels, Decisions(task, output), init)
        with closing(desk):
            if earlier:
                desk.guess_with_init()
            log.info(f"Label {count(len(inputs), 'text')} at {url}")
            log.info(f"Each decision is saved to {output}. Ctrl-C stops, and the same command goes on.")
            config = uvicorn.Config(create_app(desk, guard), log_level="warning", proxy_headers=False, ws="none")
            config.timeout_graceful_shutdown = _SHUTDOWN_SECONDS
            uvicorn.Server(config).run([listener])


@contextmanager
def _held(output: Path) -> Iterator[None]:
    try:
        with FileLock(output.with_name(f".{output.name}.lock"), blocking=False):
            yield
    except Timeout:
        raise UserError(f"Another `label` is writing to {output}. Use its page, or choose another --output.") from None


def _inputs(task: Task, files: list[InputFile], options: ReadOptions) -> dict[str, Record]:
    inputs: dict[str, Record] = {}
    repeated = 0
    for record in file_inputs(task, files, options, {}):
        if type(record) is Failed or not record["text"].strip():
            continue
        if len(record["text"]) > _LONGEST_TEXT:
            raise UserError(
                f"{record.get('file', 'The input')} has a text of {len(record['text']):,} characters, and the limit "
                f"is {_LONGEST_TEXT:,}. Label it in parts, with --unit paragraph or --unit line."
            )
        repeated += inputs.setdefault(key_of(task, record), record) is not record
    if not inputs:
        raise UserError("--input holds no text to label.")
    if repeated:
        log.info(f"Left out: {count(repeated, 'repeated text')}.")
    return inputs


def _given_labels(
    task: Task, files: list[InputFile], options: ReadOptions, inputs: dict[str, Record]
) -> dict[str, Record]:
    """Those of the inputs that are labelled records, such as a teacher's. Most files hold none."""
    given = {}
    for file in (file for file in files if file.unit is None):
        with suppress(UserError), quiet():
            for record, _ in read_records(type(task)(), Source([file.path]), replace(options, skip_bad=True), Report()):
                key = key_of(task, record)
                if key in inputs and inputs[key]["text"] == record["text"] and list(task.schema.labels(record)):
                    given[key] = record
    return given
