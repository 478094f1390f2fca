"""The report of `check`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from toolkit.config.defaults import Workload
from toolkit.config.groups import BackboneSettings, DataOptions, RunOptions
from toolkit.config.settings import build, merge
from toolkit.console import count, quiet, table
from toolkit.data.findings import Finding, findings, survey
from toolkit.data.splits import PLACE, read_splits
from toolkit.data.store import Store
from toolkit.errors import shorten
from toolkit.io.rows import NESTED, Report
from toolkit.task import Task
from toolkit.text.offsets import covering
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.vocabulary import count_words
from toolkit.text.words import split_words

_SERIOUS_PERCENT = 2
_SHOWN_ERRORS = 20
_ORDER = ("error", "serious", "note")


@dataclass
class SpanCounts:
    """`nested` counts the spans that overlap an earlier one. `place` and `example` are of the first cut one."""

    total: int = 0
    nested: int = 0
    cut: int = 0
    place: str = ""
    example: str = ""

    @property
    def cut_percent(self) -> float:
        return round(100 * self.cut / self.total, 2)

    def summary(self) -> dict[str, float]:
        return {
            "total": self.total,
            "nested": self.nested,
            "inexpressible": self.cut,
            "inexpressible_percent": self.cut_percent,
        }

    def findings(self, split: str) -> list[Finding]:
        if not self.cut:
            return []
        severity = "serious" if self.cut_percent > _SERIOUS_PERCENT else "note"
        problem = (
            f"{self.cut:,} of {self.total:,} spans in {split} ({self.cut_percent}%) start or end inside a word, "
            "which the word splitter can't express."
        )
        remedy = "They count as missed. Label whole words, or put a space at the span's edge."
        return [Finding("inexpressible spans", severity, self.cut, problem, self.place, self.example, remedy)]


def count_spans(store: Store, tokenizer: Tokenizer) -> SpanCounts:
    counts = SpanCounts()
    for record in store:
        if not record.get("spans"):
            continue
        words = tokenizer.split_words(record["text"])
        reached = 0
        for span in record["spans"]:
            counts.total += 1
            counts.nested += span["start"] < reached
            reached = max(reached, span["end"])
            first, stop = covering(words, span["start"], span["end"])
            whole = (words.starts[first], words.ends[stop - 1]) if first < stop else (span["start"], span["end"])
            if whole != (span["start"], span["end"]):
                counts.cut += 1
                counts.place = counts.place or record[PLACE]
                counts.example = (
                    counts.example or f"{shorten(span['text'])} in {shorten(record['text'][slice(*whole)])}"
                )
    return counts


def check_data(
    task: Task, data: DataOptions, settings: Mapping[str, Any], backbone: Mapping[str, Any], run: RunOptions
) -> dict[str, Any]:
    """`settings` and `backbone` hold what the user asked for."""
    report = Report()
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with quiet():
            splits = read_splits(task, data, run.seed, Path(folder), report)
        surveys = {split: survey(task, store) for split, store in splits.parts.items()}
        tokenizer = _rehearse(task, splits.parts["train"], settings, backbone, run, report)
        found = [*_from_reading(report, data.skip_bad), *findings(task, surveys)]
        described = {}
        for split, store in splits.parts.items():
            described[split] = {
                "records": len(store),
                "held_out": split in splits.held_out,
                "words": _lengths(task, store),
                "labels": dict(surveys[split].labels.most_common()),
            }
            if {"text", "spans"} <= task.fields.keys() and (spans := count_spans(store, tokenizer)).total:
                described[split]["spans"] = spans.summary()
                found += spans.findings(split)
    return {
        "data": splits.origin,
        "splits": described,
        "findings": sorted(found, key=lambda one: _ORDER.index(one.severity)),
    }


def _rehearse(
    task: Task, train: Store, settings: Mapping[str, Any], backbone: Mapping[str, Any], run: RunOptions, report: Report
) -> Tokenizer:
    """Make the training examples as `fit` would, to learn what would be cut short or left out."""
    task.prepare(train)
    counts = count_words(map(task.schema.texts, train))
    defaults = task.defaults(Workload(len(train), counts.times.total(), has_vectors=bool(run.embeddings)))
    task.configure(merge(defaults, settings))
    chosen = build(BackboneSettings, merge(defaults.get("backbone", {}), backbone), "backbone")
    tokenizer = Tokenizer.train(counts, chosen)
    for record in train:
        report.place = record[PLACE]
        list(task.examples(record, tokenizer, report))
    return tokenizer


def _from_reading(report: Report, skip_bad: bool) -> Iterator[Finding]:
    severity = "serious" if skip_bad else "error"
    remedy = "Mend the record, or skip such records with --skip-bad."
    for place, problem in report.bad[:_SHOWN_ERRORS]:
        yield Finding("bad records", severity, 1, problem, place, "", remedy)
    if more := report.bad[_SHOWN_ERRORS:]:
        yield Finding("bad records", severity, len(more), f"{count(len(more), 'more bad record')}.", *more[0], remedy)
    for what, (number, place) in report.notes.items():
        if what == NESTED:  # no fault, and counted in the table of spans
            continue
        remedy = (
            "Raise that setting, or shorten the record." if "--" in what else "Mend the record, unless this is meant."
        )
        yield Finding("reading", "note", number, f"{count(number, 'record')}: {what}.", place, "", remedy)


def _lengths(task: Task, store: Store) -> dict[str, int]:
    """Words in each record's longest text."""
    lengths = [max((len(split_words(text).words) for text in task.schema.texts(record)), default=0) for record in store]
    return {"shortest": min(lengths), "median": int(np.median(lengths)), "longest": max(lengths)}


def report_text(name: str, report: dict[str, Any]) -> str:
    splits = report["splits"]
    sizes = [
        [split + " (held out)" * own["held_out"], own["records"], *own["words"].values()]
        for split, own in splits.items()
    ]
    parts = [f"{name}, from {report['data']}", table([["", "records", "fewest words", "median", "most"], *sizes])]
    if labels := list(dict.fromkeys(label for own in splits.values() for label in own["labels"])):
        rows = [[label, *(own["labels"].get(label, 0) for own in splits.values())] for label in labels]
        parts.append(table([["label", *splits], *rows]))
    if spans := [[split, *own["spans"].values()] for split, own in splits.items() if "spans" in own]:
        parts.append(table([["", "spans", "nested", "cut inside a word", "% cut"], *spans]))
    parts += [f"{finding.severity}: {finding}" for finding in report["findings"]] or ["Nothing is wrong."]
    return "\n\n".join(parts)
