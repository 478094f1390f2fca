from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from toolkit.commands.flags import Flags, Parser
from toolkit.commands.options import json_line, prediction_settings, read_options, write_lines
from toolkit.commands.predict import add_inputs, inputs, named_model, write_records
from toolkit.config.groups import ReadOptions
from toolkit.console import count, log, quiet
from toolkit.errors import UserError
from toolkit.io.inputs import Failed, InputFile, file_inputs, input_files
from toolkit.io.label_lists import read_labels
from toolkit.io.records import read_records
from toolkit.io.rows import Record, Report
from toolkit.io.sources import Source
from toolkit.io.writing import refuse_overwriting
from toolkit.reports.annotation_tools import annotated_field, doccano_example, label_studio_config, label_studio_task
from toolkit.reports.exploring import lacking_labels
from toolkit.reports.suggest import Candidate, fingerprint, suggest
from toolkit.task import HasLabels, TakesMinScore, Task

_PROGRESS_RECORDS = 100_000


def configure(parser: Parser) -> None:
    parser.example = "toolkit suggest runs/mine --input texts.txt --n 50 --exclude train.jsonl --output next.jsonl"
    add_inputs(parser)
    parser.add_argument("--n", type=int, metavar="N", help="how many inputs to suggest (50)")
    parser.add_argument("--exclude", nargs="+", action="extend", metavar="FILE", help="what is labelled already")
    parser.add_argument("--labels", metavar="A,B|FILE", help="all the labels wanted, so that new ones are looked for")
    parser.add_argument("--to", choices=("jsonl", "label-studio", "doccano"), help="the form to write (jsonl)")
    parser.add_argument("--output", metavar="FILE", help="write here, not to standard output")


def run(flags: Flags) -> None:
    number = flags.get("n", 50)
    if number < 1:
        raise UserError(f"--n is {number}. It must be at least 1.")
    if "documents" in flags:
        raise UserError("A question is labelled in its context, so suggest takes no --documents. Leave it out.")
    if "redact" in flags:
        raise UserError("Redacted text can't be labelled, so suggest takes no --redact. Leave it out.")
    model = named_model(flags)
    name = model.head(flags.get("task"))
    task = model.configured(name, prediction_settings(flags))
    tool = flags.get("to", "jsonl")
    field = "" if tool == "jsonl" else annotated_field(task, tool)
    output = flags.get("output")
    records = inputs(task, flags, "--output")
    known = _excluded(task, flags)
    excluded = {fingerprint(task, record) for record in known}
    if "labels" in flags and not isinstance(task, HasLabels):
        raise UserError(f"--labels doesn't apply to {name}. Leave it out.")
    wanted = read_labels(flags["labels"], flags.get("encoding", ReadOptions.encoding)) if "labels" in flags else {}
    lacking = lacking_labels(task, wanted, [record for record in known if record.keys() & {"spans", "label", "labels"}])
    if lacking:
        log.info(
            f"{lacking.share:.0%} of the batch explores, for {count(len(lacking.hints), 'unknown or rare label')}."
        )

    counts: Counter[str] = Counter()
    chosen = suggest(task, model.predictor(name), _with_progress(records), number, excluded, counts, lacking)
    if flags.get("min_score") and isinstance(task, TakesMinScore):
        for one in chosen:
            one.prediction = task.above(one.prediction, flags["min_score"])

    if tool == "jsonl":
        write_records(task, (model.output(one.record, one.prediction, task) for one in chosen), output)
    elif tool == "doccano":
        write_lines((json_line(doccano_example(one.record, one.prediction, field)) for one in chosen), output)
    else:
        _write_label_studio(task, chosen, field, Path(flags["model"]).resolve().name, wanted, output)
    left_out = f" {counts['excluded']:,} were in --exclude." if "exclude" in flags else ""
    no_more = " No others are new and distinct." if len(chosen) < number else ""
    log.info(f"Chose {len(chosen):,} of {count(counts['read'], 'input')}.{left_out}{no_more}")


def _with_progress(records: Iterator[Record]) -> Iterator[Record]:
    for number, record in enumerate(records, 1):
        if not number % _PROGRESS_RECORDS:
            log.info(f"Read {number:,} inputs.")
        yield record


def _write_label_studio(
    task: Task, chosen: list[Candidate], field: str, model: str, wanted: Iterable[str], output: str | None
) -> None:
    tasks = ",\n".join(json_line(label_studio_task(one.record, one.prediction, field, model)) for one in chosen)
    write_lines(["[", tasks, "]"], output)
    config = label_studio_config(
        field, dict.fromkeys([*task.label_names(), *wanted]) if isinstance(task, HasLabels) else ()
    )
    log.info(f"In Label Studio, paste this under Settings, Labeling Interface, Code:\n{config}")


def _excluded(task: Task, flags: Flags) -> list[Record]:
    if "exclude" not in flags:
        return []
    files = input_files(task, flags["exclude"], flags.get("unit"))
    refuse_overwriting(flags.get("output"), [file.path for file in files])
    options = ReadOptions(**read_options(flags))
    return [record for file in files for record in _known_inputs(task, file, options)]


def _known_inputs(task: Task, file: InputFile, options: ReadOptions) -> list[Record]:
    """The file may hold labelled data or inputs, and --columns may be meant for it or not, so each reading counts."""
    found: list[Record] = []
    errors = []
    for columns in [options.columns, {}] if options.columns else [{}]:
        own = replace(options, columns=columns, skip_bad=True)
        labelled = (record for record, _ in read_records(type(task)(), Source([file.path]), own, Report()))
        for reading in (labelled, file_inputs(task, [file], own, {})):
            try:
                with quiet():
                    found += [one for one in reading if type(one) is not Failed and one[task.inputs[0]].strip()]
            except UserError as error:
                errors.append(error)
    if errors and not found:
        raise errors[0]
    return found
