"""Labelled records to score a model on, from files or from a program's own data."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from toolkit.config.groups import DataOptions, ReadOptions
from toolkit.errors import UserError, shorten
from toolkit.io.in_memory import is_in_memory
from toolkit.io.inputs import is_one_record
from toolkit.io.records import read_records
from toolkit.io.rows import Record
from toolkit.io.sources import Source, find_sources
from toolkit.registry import TASKS, task_name
from toolkit.task import Task


def split_source(task: Task, asked: DataOptions, split: str) -> tuple[Source, DataOptions, list[Path]]:
    """Where one split is, the options that it is read with, and the files of all the splits."""
    sources, options = find_sources(asked, task.sample())
    if split not in sources:
        raise UserError(
            f"{asked.data} has no {split} split, only: {', '.join(sources)}. Choose one with --split, or give "
            "--test the records that `fit` held out, in the model's held-out/ folder."
        )
    return sources[split], options, [path for source in sources.values() for path in source.paths]


def gold_records(task: Task, source: Source, options: ReadOptions) -> list[Record]:
    return [record for record, _ in read_records(task, source, options)]


def given_gold(task: Task, data: Any, options: ReadOptions) -> list[Record]:
    """From what a program hands to `test`: records, a table, files, or a folder with a test split."""
    if isinstance(data, str | PathLike) and Path(data).is_dir():
        source, options, _ = split_source(task, DataOptions(data=fspath(data), **asdict(options)), "test")
        return gold_records(task, source, options)
    if isinstance(data, str | PathLike) or is_one_record(data):
        data = [data]
    elif isinstance(data, Iterable) and not isinstance(data, Mapping) and not is_in_memory(data):
        data = list(data)
    if not isinstance(data, Iterable):
        raise UserError(f"test takes labelled records, a DataFrame, a Dataset or a path, not {shorten(data)}.")
    if isinstance(data, list | tuple):
        if data and all(isinstance(item, PathLike) or _is_file_name(item) for item in data):
            return gold_records(task, Source([Path(item) for item in data]), options)
        if data and _are_finished(task, data):
            return [dict(record) for record in data]
    return gold_records(task, Source(dataset=data, name="the test data"), options)


def _is_file_name(item: object) -> bool:
    return isinstance(item, str) and len(item) < 260 and (" " not in item or Path(item).exists())


def _are_finished(task: Task, records: Iterable[Any]) -> bool:
    """A user's own task has to read its files' rows, but not the records that it makes of them."""
    is_users = task_name(type(task)) not in TASKS
    return is_users and all(isinstance(record, Mapping) and record.keys() >= task.fields.keys() for record in records)
