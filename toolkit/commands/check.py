import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from toolkit.commands.fit import add_groups
from toolkit.commands.flags import Flags, Parser
from toolkit.commands.options import TASK_HELP
from toolkit.console import count, log, printable, quiet, table
from toolkit.data.rows import Report
from toolkit.data.store import Store
from toolkit.data.tokenizer import Tokenizer, count_words
from toolkit.data.words import split_words
from toolkit.findings import Finding, findings, survey
from toolkit.job import HeadJob, Job, plan, with_config
from toolkit.settings import BackboneSettings, DataOptions, RunOptions, build, merge
from toolkit.splits import PLACE, read_splits
from toolkit.task import Task

_SHOWN_ERRORS = 20
_ORDER = ("error", "serious", "note")


def configure(parser: Parser) -> None:
    parser.usage = "%(prog)s --task TASK [--train FILE ...] [--json] [options]"
    parser.add_argument("--task", help=TASK_HELP)
    parser.add_argument("--config", help="a YAML file or a recipe, as for fit")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_settings(DataOptions, "data; with none of these, the built-in sample")
    parser.add_settings(RunOptions, "the run", only=("seed",))
    add_groups(parser)


def run(flags: Flags) -> int:
    job = plan(with_config({name: value for name, value in flags.items() if name != "json"}))
    reports = {name: _check(head, job) for name, head in job.heads.items()}
    if flags.get("json"):
        print(json.dumps(reports, indent=2, ensure_ascii=False, default=asdict))
    else:
        print(printable("\n\n".join(_text(name, report) for name, report in reports.items())))
    errors = [one for report in reports.values() for one in report["findings"] if one.severity == "error"]
    if errors:
        log.error(f"{errors[0].place}: {errors[0].problem} `fit` would stop here, unless given --skip-bad.")
    return 2 if errors else 0


def _check(head: HeadJob, job: Job) -> dict[str, Any]:
    task, report = head.kind(), Report()
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with quiet():
            splits = read_splits(task, head.data, job.run.seed, Path(folder), report)
        surveys = {split: survey(task, store) for split, store in splits.parts.items()}
        _rehearse(task, splits.parts["train"], head, job, report)
        found = [*_from_reading(report, head.data.skip_bad), *findings(task, surveys)]
        described = {
            split: {"records": len(store), "held_out": split in splits.held_out, "words": _lengths(task, store)}
            | {"labels": dict(surveys[split].labels.most_common())}
            for split, store in splits.parts.items()
        }
    return {
        "data": splits.origin,
        "splits": described,
        "findings": sorted(found, key=lambda one: _ORDER.index(one.severity)),
    }


def _rehearse(task: Task, train: Store, head: HeadJob, job: Job, report: Report) -> None:
    """Make the training examples as `fit` would, to learn what would be cut short or left out."""
    task.prepare(train)
    counts = count_words(text for record in train for text in task.texts(record))
    defaults = task.defaults(len(train), counts.total(), bool(job.run.embeddings))
    task.configure(merge(defaults, head.settings))
    size = build(BackboneSettings, merge(defaults.get("backbone", {}), job.backbone), "backbone").vocabulary
    tokenizer = Tokenizer.train(counts, size)
    for record in train:
        report.place = record[PLACE]
        list(task.examples(record, tokenizer, report))


def _from_reading(report: Report, skip_bad: bool) -> Iterator[Finding]:
    severity, remedy = "serious" if skip_bad else "error", "Mend the record, or skip such records with --skip-bad."
    for place, problem in report.bad[:_SHOWN_ERRORS]:
        yield Finding("bad records", severity, 1, problem, place, "", remedy)
    if more := report.bad[_SHOWN_ERRORS:]:
        yield Finding("bad records", severity, len(more), f"{count(len(more), 'more bad record')}.", *more[0], remedy)
    for what, (number, place) in report.notes.items():
        remedy = (
            "Raise that setting, or shorten the record." if "--" in what else "Mend the record, unless this is meant."
        )
        yield Finding("reading", "note", number, f"{count(number, 'record')}: {what}.", place, "", remedy)


def _lengths(task: Task, store: Store) -> dict[str, int]:
    """Words in each record's longest text."""
    lengths = [max((len(split_words(text).words) for text in task.texts(record)), default=0) for record in store]
    return {"shortest": min(lengths), "median": int(np.median(lengths)), "longest": max(lengths)}


def _text(name: str, report: dict[str, Any]) -> str:
    splits = report["splits"]
    sizes = [
        [split + " (held out)" * own["held_out"], own["records"], *own["words"].values()]
        for split, own in splits.items()
    ]
    parts = [f"{name}, from {report['data']}", table([["", "records", "fewest words", "median", "most"], *sizes])]
    if labels := list(dict.fromkeys(label for own in splits.values() for label in own["labels"])):
        rows = [[label, *(own["labels"].get(label, 0) for own in splits.values())] for label in labels]
        parts.append(table([["label", *splits], *rows]))
    parts += [f"{finding.severity}: {finding}" for finding in report["findings"]] or ["Nothing is wrong."]
    return "\n\n".join(parts)
