"""The inputs of `--text`: each once, in a shuffled order, and none that the model will be scored on."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

import numpy as np

from toolkit.config.groups import ReadOptions
from toolkit.console import count, log
from toolkit.data.files import suffix
from toolkit.data.inputs import Failed, file_inputs, input_files
from toolkit.data.rows import Record
from toolkit.data.splits import PLACE, stable_hash
from toolkit.data.store import Store
from toolkit.errors import UserError
from toolkit.model.folder import file_checksum
from toolkit.task import Task
from toolkit.training.datamodule import TaskDataModule
from toolkit.training.job import HeadJob
from toolkit.training.teachers.leaks import held_out_inputs, spelling

_TABLES = ("jsonl", "ndjson", "json", "csv", "tsv", "xlsx", "parquet")
LEAKED = "also in the validation or test split"


@dataclass
class RawText:
    """The order is that of the inputs' hashes, so that a pass that is cut short has read a fair sample."""

    store: Store
    origin: str
    digest: str
    left_out: dict[str, int]


def read_raw_text(part: TaskDataModule, head: HeadJob, scratch: Path) -> RawText:
    task = part.task
    held = held_out_inputs(part)
    kept_keys = [*task.inputs, *filter(None, [head.data.split_by])]
    left_out: Counter[str] = Counter()

    def entries() -> Iterator[tuple[Record, int]]:
        for record, place in _inputs(part, head):
            if type(record) is Failed:
                left_out["skipped as bad"] += 1
            elif not all(str(record[name]).strip() for name in task.inputs):
                left_out["empty"] += 1
            elif task.schema.group(record) in held:
                left_out[LEAKED] += 1
            else:
                yield {key: record[key] for key in kept_keys if key in record} | {PLACE: place}, _hash(task, record)

    everything = Store(scratch / f"text-{part.name}.arrow", entries())
    hashes, firsts = np.unique(everything.numbers, return_index=True)
    left_out["repeated"] = len(everything) - len(firsts)

    # The user's own label is the better one. But a teacher that is given nothing else is meant to read just these.
    is_labelled = np.isin(hashes, [_hash(task, record) for record in part.gold or ()])
    if not is_labelled.all():
        left_out["labelled already"] = int(is_labelled.sum())
        firsts = firsts[~is_labelled]

    store = everything.select(firsts)
    raw = RawText(store, origin_of(head.teachers.text), _digest(task, store), dict(+left_out))
    reasons = ", ".join(f"{number:,} {reason}" for reason, number in raw.left_out.items())
    if not len(store):
        raise UserError(
            f"{raw.origin} holds no input to learn from{f' ({reasons})' if reasons else ''}. Give other --text."
        )
    log.info(f"{part.name}: {count(len(store), 'unlabelled input')}, from {raw.origin}")
    if reasons:
        log.info(f"  left out: {reasons}")
    return raw


def _inputs(part: TaskDataModule, head: HeadJob) -> Iterator[tuple[Record, str]]:
    """Each with its place. Without `--text`, the teacher reads the training inputs."""
    task = part.task
    if not head.teachers.text:
        yield from ((record, record[PLACE]) for record in part.gold or ())
    # --columns also names the columns of labels, which raw text lacks, and a file of lines has no columns at all.
    shared = {field: column for field, column in head.data.columns.items() if field in task.inputs}
    for file in input_files(task, head.teachers.text, head.teachers.unit):
        columns = head.teachers.text_columns or (shared if suffix(file.path) in _TABLES else {})
        options = ReadOptions(columns, head.data.images, head.data.encoding, head.data.skip_bad)
        for number, record in enumerate(file_inputs(task, [file], options, {}), 1):
            yield record, f"{file.path}, input {number}"


def _hash(task: Task, record: Record) -> int:
    values = [str(record[name]) for name in task.inputs]
    return stable_hash(repr(list(map(spelling, values)) if task.schema.reads_text else values))


def _digest(task: Task, store: Store) -> str:
    digest = blake2b(digest_size=16)
    for record in store:
        values = [record[name] for name in task.inputs]
        if not task.schema.reads_text:
            values = [file_checksum(Path(value)) for value in values]
        digest.update(json.dumps(values, default=str).encode())
    return digest.hexdigest()


def origin_of(paths: list[str]) -> str:
    names = [Path(path).resolve().name for path in paths]
    if len(names) > 3:
        names = [*names[:2], f"{len(names) - 2} more files"]
    return ", ".join(names) or "the training data"
