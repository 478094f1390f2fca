"""The inputs of `--text` and `--cloze`: each once, and none that the model will be scored on."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

import numpy as np

from toolkit.config.groups import ReadOptions
from toolkit.console import count, log
from toolkit.data.splits import PLACE, stable_hash
from toolkit.data.store import Store
from toolkit.distillation.choosing import Student
from toolkit.errors import UserError
from toolkit.io.documents import document_files, read_passages
from toolkit.io.files import require_file, suffix
from toolkit.io.inputs import Failed, file_inputs, input_files
from toolkit.io.rows import Record
from toolkit.model.folder import file_checksum
from toolkit.task import Task
from toolkit.text.words import scored_words

# A shorter text is inside many others by chance, so it counts only when it is the whole of the other.
_SHORTEST_PART = 5
_TABLES = ("jsonl", "ndjson", "json", "csv", "tsv", "xlsx", "parquet")
LEAKED = "also in the validation or test split"


def spelling(text: str) -> str:
    """The same for texts that differ only in case, spacing and punctuation."""
    return "".join(scored_words(text)) or text


class HeldTexts:
    """A text is `in` them if it is one of them, holds the whole of one, or is wholly a part of one."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._spellings: set[str] = set()
        #: By their opening words, the lengths of the held texts.
        self._lengths: dict[int, set[int]] = defaultdict(set)
        #: By each run of words, the held texts that have it.
        self._holders: dict[int, list[str]] = defaultdict(list)
        for text in texts:
            words = scored_words(text)
            spelled = "".join(words) or text
            if spelled in self._spellings:
                continue
            self._spellings.add(spelled)
            runs = _runs(words)
            if runs:
                self._lengths[runs[0]].add(len(words))
            for run in set(runs):
                self._holders[run].append(spelled)

    def __contains__(self, text: str) -> bool:
        words = scored_words(text)
        spelled = "".join(words) or text
        if spelled in self._spellings:
            return True
        runs = _runs(words)
        for first, run in enumerate(runs):
            for length in self._lengths.get(run, ()):
                if "".join(words[first : first + length]) in self._spellings:
                    return True
        fewest: list[str] = min((self._holders.get(run, []) for run in runs), key=len, default=[])
        return any(spelled in held for held in fewest)


def held_out_inputs(student: Student) -> HeldTexts | set[str]:
    """The groups of the validation and test splits: texts, or the names of images."""
    schema = student.task.schema
    groups = (schema.group(record) for split in ("val", "test") for record in student.splits.parts.get(split, ()))
    return HeldTexts(groups) if schema.reads_text else set(groups)


def _runs(words: list[str]) -> list[int]:
    return list(map(hash, zip(*(words[skipped:] for skipped in range(_SHORTEST_PART)), strict=False)))


@dataclass
class RawInputs:
    store: Store
    origin: str
    digest: str
    left_out: dict[str, int]


def read_raw_inputs(student: Student, scratch: Path) -> RawInputs:
    """In the order of the inputs' hashes, so that a pass that is cut short has read a fair sample."""
    task = student.task
    held = held_out_inputs(student)
    kept_keys = [*task.inputs, *filter(None, [student.data.split_by])]
    left_out: Counter[str] = Counter()

    def entries() -> Iterator[tuple[Record, int]]:
        for record, place in _inputs(student):
            if type(record) is Failed:
                left_out["skipped as bad"] += 1
            elif not all(str(record[name]).strip() for name in task.inputs):
                left_out["empty"] += 1
            elif task.schema.group(record) in held:
                left_out[LEAKED] += 1
            else:
                yield {key: record[key] for key in kept_keys if key in record} | {PLACE: place}, _hash(task, record)

    everything = Store(scratch / f"text-{student.name}.arrow", entries())
    hashes, firsts = np.unique(everything.numbers, return_index=True)
    left_out["repeated"] = len(everything) - len(firsts)

    # The user's own label is the better one. But a teacher that is given nothing else is meant to read just these.
    is_labelled = np.isin(hashes, [_hash(task, record) for record in student.splits.gold or ()])
    if not is_labelled.all():
        left_out["labelled already"] = int(is_labelled.sum())
        firsts = firsts[~is_labelled]

    store = everything.select(firsts)
    raw = RawInputs(store, origin_of(student.teachers.text), _digest(task, store), dict(+left_out))
    reasons = ", ".join(f"{number:,} {reason}" for reason, number in raw.left_out.items())
    if not len(store):
        raise UserError(
            f"{raw.origin} holds no input to learn from{f' ({reasons})' if reasons else ''}. Give other --text."
        )
    log.info(f"{student.name}: {count(len(store), 'unlabelled input')}, from {raw.origin}")
    if reasons:
        log.info(f"  left out: {reasons}")
    return raw


def holds_paragraphs(student: Student) -> bool:
    """Whether `--text` has contexts that still lack their questions."""
    paths = student.teachers.text
    return "context" in student.task.inputs and bool(paths) and not any(suffix(Path(own)) in _TABLES for own in paths)


def read_paragraphs(student: Student, scratch: Path) -> RawInputs:
    """Contexts to make questions from. They keep their order, since neighbours lend each other sentences."""
    paths = student.teachers.cloze or student.teachers.text
    files = document_files(paths)
    for file in files:
        require_file(file)
    held = held_out_inputs(student)
    digest = blake2b(digest_size=16)
    left_out: Counter[str] = Counter()

    def entries() -> Iterator[tuple[Record, int]]:
        for file in files:
            for text, _, line in read_passages(file, student.teachers.unit or "paragraph", student.data.encoding):
                if text.strip() and text in held:
                    left_out[LEAKED] += 1
                elif text.strip():
                    digest.update(text.encode())
                    yield {"context": text, PLACE: f"{file}, line {line}"}, 0

    store = Store(scratch / f"text-{student.name}.arrow", entries())
    origin = origin_of(paths)
    log.info(f"{student.name}: making up questions from {origin}.")
    if left_out:
        log.info(f"  left out: {count(left_out[LEAKED], 'paragraph')} {LEAKED}")
    return RawInputs(store, origin, digest.hexdigest(), dict(left_out))


def _inputs(student: Student) -> Iterator[tuple[Record, str]]:
    """Each with its place. Without `--text`, the teacher reads the training inputs."""
    task = student.task
    if not student.teachers.text:
        yield from ((record, record[PLACE]) for record in student.splits.gold or ())
    # --columns also names the columns of labels, which raw text lacks, and a file of lines has no columns at all.
    shared = {field: column for field, column in student.data.columns.items() if field in task.inputs}
    for file in input_files(task, student.teachers.text, student.teachers.unit):
        columns = student.teachers.text_columns or (shared if suffix(file.path) in _TABLES else {})
        options = ReadOptions(columns, student.data.images, student.data.encoding, student.data.skip_bad)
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
