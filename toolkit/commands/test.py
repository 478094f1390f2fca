import json
from collections.abc import Iterable
from os.path import realpath
from pathlib import Path

from toolkit.commands.flags import Flags, Parser
from toolkit.commands.options import (
    add_head,
    add_model,
    files_in_use,
    json_line,
    open_model,
    prediction_settings,
    read_options,
    write_lines,
)
from toolkit.config.groups import DataOptions, ReadOptions
from toolkit.console import log, table
from toolkit.errors import UserError
from toolkit.io.rows import Fields, Record
from toolkit.io.sources import uses_sample
from toolkit.io.writing import refuse_overwriting
from toolkit.model.evaluation import Evaluation, evaluate
from toolkit.model.gold import gold_records, split_source
from toolkit.reports.score_report import SHOWN, score_report, thresholds
from toolkit.task import Task


def add_data(parser: Parser, title: str) -> None:
    parser.add_settings(DataOptions, title, only=("test", "data"))
    parser.add_argument("--split", choices=("train", "val", "test"), help="which split of --data to score (test)")
    parser.add_settings(ReadOptions, "reading")


def configure(parser: Parser) -> None:
    parser.example = "toolkit test runs/mine --test test.conll --out report.html"
    parser.usage = "%(prog)s MODEL [--test FILE ...] [options]"
    add_model(parser)
    add_data(parser, "data; with neither, the built-in sample")
    parser.add_argument("--json", action="store_true", help="print {task: {metric: value}}")
    parser.add_argument("--errors", metavar="FILE", help="write the wrong predictions beside their gold, worst first")
    parser.add_argument("--out", metavar="FILE.html", help="write a report with the scores, thresholds and mistakes")
    add_head(parser)


def asked_data(flags: Flags) -> DataOptions:
    return DataOptions(test=flags.get("test", []), data=flags.get("data"), **read_options(flags))


def asked_split(flags: Flags) -> str:
    return "test" if "test" in flags else flags.get("split", "test")


def read_gold(task: Task, flags: Flags, others: Iterable[Path]) -> list[Record]:
    """The labelled records. Neither --errors nor --out may name their files, or one of the `others`."""
    source, options, all_files = split_source(task, asked_data(flags), asked_split(flags))
    gold = gold_records(task, source, options)
    images = [] if task.schema.reads_text else [record[task.inputs[0]] for record in gold]
    read = task.parser.files_read(source.paths, options, Fields(task.fields, options.columns))
    protected = [*all_files, *read, *others, *images]
    for name in ("errors", "out"):
        refuse_overwriting(flags.get(name), protected, f"--{name}")
    if "errors" in flags and "out" in flags and realpath(flags["errors"]) == realpath(flags["out"]):
        raise UserError("--errors and --out name the same file. Give each its own.")
    return gold


def run(flags: Flags) -> None:
    model = open_model(flags)
    settings = prediction_settings(flags)
    is_sample = uses_sample(asked_data(flags))
    if is_sample:
        log.warning("Scoring on the built-in sample, as a demonstration. Give your own data with --test FILE.")
    every_head = is_sample and "task" not in flags and model.tasks
    results = {}
    for name in list(model.tasks) if every_head else [model.head(flags.get("task"))]:
        gold = read_gold(model.tasks[name], flags, files_in_use(flags))
        results[name] = evaluate(model, name, gold, **settings)
    if flags.get("json"):
        print(json.dumps({name: result.scores for name, result in results.items()}, indent=2, ensure_ascii=False))
    else:
        print("\n\n".join(_tables(name, result, flags) for name, result in results.items()))
    if "errors" in flags:
        write_lines((json_line(entry) for result in results.values() for entry in result.mistakes()), flags["errors"])
    if "out" in flags:
        least = f", with --min-score {flags['min_score']:g}" if "min_score" in flags else ""
        write_lines([score_report(results, f"{flags['model']} on {data_name(flags)}{least}")], flags["out"])
        log.info(f"Wrote {flags['out']}")


def data_name(flags: Flags) -> str:
    if "test" in flags:
        return ", ".join(flags["test"])
    return f"the {asked_split(flags)} split of {flags.get('data', 'the built-in sample')}"


def _tables(name: str, result: Evaluation, flags: Flags) -> str:
    scores = result.table(f"{name}, {asked_split(flags)}")
    tables = [scores]
    if by_score := thresholds(result):
        tables.append(table(by_score.rows(sorted({*SHOWN, flags.get("min_score", 0.0)}))))
    if confusions := result.task.diagnostics.confusions(result.predicted, result.gold):
        tables.append(table(confusions))
    return "\n\n".join(tables)
