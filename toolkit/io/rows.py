"""A row is what a file holds for one record, before a task has made sense of it. Also records, a chunk at a time."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from toolkit.config import limits
from toolkit.console import count, log
from toolkit.errors import BadRecord, Skipped, UserError, choices, shorten

Record = dict[str, Any]
#: A note that tells of no fault.
NESTED = "nested or overlapping spans, which are all kept"
#: Why a record of a public test split is skipped.
HIDDEN = "its labels are hidden"
_SPAN_KEYS = ("start", "end", "label")


#: Metrics from 0 to 100. A name such as `f1/PER` is a metric on one part.
Scores = dict[str, float]
#: The key that marks a training record as model-labelled. It holds the teacher's probabilities, if there are any.
SOFT_LABELS = "__soft_labels__"
# Inputs are sorted by length within a chunk. A larger one wastes less on padding, and needs more memory.
CHUNK_RECORDS = 4096
CHUNK_CHARACTERS = 500_000


@dataclass
class Row:
    """`error` is set where the file's own syntax is broken, so that `--skip-bad` can go on to the next row."""

    values: Record
    path: Path
    where: str
    error: BadRecord | Skipped | None = None
    #: Whether the fields have their own names already, so that `--columns` is not applied again.
    is_named: bool = False
    #: What was mended or left out in reading it, to be counted and reported.
    notes: Sequence[str] = ()
    #: The split that the row says it is of, in a file that holds several.
    split: str = ""
    #: A JSON value that is no object, for a shape that knows what to make of it.
    raw: Any = None
    #: Whether it is just a line of plain text.
    is_line: bool = False

    @property
    def place(self) -> str:
        return f"{self.path}, {self.where}"

    def text(self, name: str) -> str:
        """A field as text, or an error that the reader gives this row's place."""
        return text_field(self.values, name)


@dataclass
class Report:
    """Counts what was skipped or mended in reading, with the first place of each kind."""

    notes: dict[str, tuple[int, str]] = field(default_factory=dict)
    place: str = ""
    #: The place and the fault of each bad record, for `check`.
    bad: list[tuple[str, str]] = field(default_factory=list)

    def note(self, what: str) -> None:
        number, first = self.notes.get(what, (0, self.place))
        self.notes[what] = (number + 1, first)

    def warn(self) -> None:
        for what, (number, first) in self.notes.items():
            say = log.info if what == NESTED else log.warning
            say(f"{count(number, 'record')}: {what} (first at {first})")


@lru_cache(maxsize=1024)
def plain_name(name: str) -> str:
    """`Sentence #` is `sentence_#`, and `Source Text` is `source_text`."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().lower())


def _indices(column: str) -> list[int]:
    if not re.fullmatch(r"[0-9]{1,9}(\+[0-9]{1,9})*", column):
        return []
    indices = [int(number) - 1 for number in column.split("+")]
    if min(indices) < 0:
        raise UserError(f"--columns gives {column}, and columns are counted from 1.")
    return indices


def column_key(column: str, keys: tuple[str, ...]) -> str | None:
    """The key that a value of `--columns` stands for, by its name or else by its number."""
    named = column if column in keys else next((key for key in keys if plain_name(key) == plain_name(column)), None)
    if named is not None:
        return named
    return next((keys[index] for index in _indices(column)[:1] if index < len(keys)), None)


class Fields:
    """Finds a task's fields among a file's columns or keys, by their usual names or by `--columns`."""

    def __init__(self, usual: Mapping[str, Iterable[str]], columns: Mapping[str, str]) -> None:
        self.usual = {name: (name, *others) for name, others in usual.items()}
        self.chosen: dict[str, str] = {}
        #: The keys of a span's own parts. Alone, `label` may also name the column of tags.
        self.span_keys = {given: key for given, key in columns.items() if "spans" in usual and given in _SPAN_KEYS}
        for given, column in columns.items():
            if given in self.span_keys and (self.span_keys.keys() != {"label"} or "spans" in columns):
                continue
            owners = [name for name, others in self.usual.items() if plain_name(given) in others]
            if not owners:
                known = [*usual, *_SPAN_KEYS] if "spans" in usual else usual
                raise UserError(f"--columns: this task has no field {given!r}. {choices(given, known)}")
            self.chosen[given if given in owners else owners[0]] = column
        self.find = lru_cache(maxsize=256)(self._find)

    def _find(self, keys: tuple[str, ...]) -> dict[str, str]:
        """The key that fills each field."""
        by_name = {plain_name(key): key for key in reversed(keys)}
        found = {}
        for name, column in self.chosen.items():
            if (key := column_key(column, keys)) is not None:
                found[name] = key
        for name, others in self.usual.items():
            free = (by_name[other] for other in others if other in by_name and by_name[other] not in found.values())
            if name not in self.chosen and (key := next(free, None)) is not None:
                found[name] = key
        return found

    def number(self, name: str) -> int | None:
        """The index of the column that `--columns` gives by number."""
        return next(iter(self.numbers(name)), None)

    def numbers(self, name: str) -> list[int]:
        """The indices of the columns that `--columns` gives as `3` or `3+4`."""
        return _indices(self.chosen.get(name, ""))

    def is_header(self, cells: Iterable[str], *names: str) -> bool:
        """Whether these cells are usual names of all these fields."""
        given = {plain_name(cell) for cell in cells}
        return all(given.intersection(self.usual[name]) for name in names)

    def rename(self, values: Record) -> Record:
        """The same values, with fields under their own names."""
        found = self.find(tuple(values))
        names = {key: name for name, key in found.items()}
        taken = found.keys() | self.chosen.keys()
        return {names.get(key, key): value for key, value in values.items() if key in names or key not in taken}


class MissingField(BadRecord):
    """A record lacks the fields `names`."""

    names: Sequence[str] = ()


def missing(values: Mapping[str, Any], *names: str, instead: str = "") -> MissingField:
    """All of `names` are needed, or else the field `instead`."""
    keys = ", ".join(map(str, values))[:300] or "nothing"
    wanted = " or ".join(filter(None, (*names, instead)))
    flag = "--columns " + ",".join(f"{name}=NAME" for name in names)
    other = f", or with --columns {instead}=NAME" if instead else ""
    error = MissingField(f"found no {wanted} among {keys}. Say where to look with {flag}{other}.")
    error.names = (*names, instead)
    return error


def with_true_cause(error: BadRecord, keys: Iterable[str], fields: Fields) -> BadRecord:
    """Where a field is missing because `--columns` names none of the row's own `keys`, that is what to mend."""
    keys = tuple(keys)
    for name in error.names if isinstance(error, MissingField) else ():
        if name in fields.chosen and name not in fields.find(keys):
            column = fields.chosen[name]
            return BadRecord(f"has no {column!r}, which --columns gives as {name}. {choices(column, keys)[:300]}")
    return error


def text_field(values: Mapping[str, Any], name: str) -> str:
    if name not in values:
        raise missing(values, name)
    return as_text(values[name], name)


def is_missing(value: object) -> bool:
    """`null`, or the `NaN` that pandas writes for an empty cell."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def is_empty(value: object) -> bool:
    return is_missing(value) or (isinstance(value, str) and not value.strip())


def as_text(value: object, name: str) -> str:
    """A value as text that the tokenizer can take. A number is its digits, and a missing value is empty."""
    if type(value) is str and value.isascii() and len(value) <= limits.RECORD_CHARACTERS:  # the usual case
        return value
    if is_missing(value):
        return ""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise BadRecord(f"{name} must be text, not {shorten(value)}.")
    text = str(value)
    if len(text) > limits.RECORD_CHARACTERS:
        raise BadRecord(f"{name} has {len(text):,} characters; the limit is {limits.RECORD_CHARACTERS:,}. Split it.")
    if not text.isascii() and (broken := re.search("[\ud800-\udfff]", text)):
        raise BadRecord(
            f"{name} holds a lone surrogate, U+{ord(broken.group()):04X}, at character {broken.start()}: half of an "
            "emoji, or a byte of another encoding. Remove it, or save the text as UTF-8."
        )
    return text


def as_offset(value: object, name: str) -> int:
    if isinstance(value, str) and re.fullmatch(r"\s*-?[0-9]{1,12}(\.0*)?\s*", value):
        value = float(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or value % 1:
        raise BadRecord(f"{name} must be an integer, not {shorten(value)}.")
    return int(value)


def require_list(value: object, name: str) -> list[Any]:
    if not isinstance(value, list):
        raise BadRecord(f"{name} must be a list, not {type(value).__name__}.")
    return value


def require_objects(value: object, name: str) -> list[Record]:
    for item in require_list(value, name):
        if not isinstance(item, dict):
            raise BadRecord(f"each of {name} must be an object, not {shorten(item)}.")
    return require_list(value, name)


def free_name(key: str, *records: Mapping[str, Any]) -> str:
    """Where an input's own value goes when we need its key."""
    key = f"input_{key}"
    return free_name(key, *records) if any(key in record for record in records) else key


def score_of(item: Record) -> float:
    """What has no score, such as a match from a term list, passes every threshold."""
    return float(item.get("score", 1.0))


def document_of(record: Record) -> Any:
    """What the sentences or paragraphs of one document share. False where the record is part of none."""
    if record.get("doc_id") not in (None, ""):
        return "doc_id", record["doc_id"]
    return "offset" in record and record.get("file")


def chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    """A chunk runs on to its document's end, up to twice its size, since a tagger reads a document as a whole."""
    chunk: list[Record] = []
    characters = 0
    for record in records:
        if len(chunk) >= CHUNK_RECORDS or characters >= CHUNK_CHARACTERS:
            has_room = len(chunk) < 2 * CHUNK_RECORDS and characters < 2 * CHUNK_CHARACTERS
            document = document_of(record)
            if not (has_room and document and document == document_of(chunk[-1])):
                yield chunk
                chunk = []
                characters = 0
        chunk.append(record)
        for value in record.values():
            if type(value) is str:
                characters += len(value)
    if chunk:
        yield chunk
