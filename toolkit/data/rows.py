"""A row is what a file holds for one record, before a task has made sense of it."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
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


class Fields:
    """Finds a task's fields among a file's columns or keys, by their usual names or by `--columns`."""

    def __init__(self, usual: Mapping[str, Iterable[str]], columns: Mapping[str, str]) -> None:
        self.usual = {name: (name, *others) for name, others in usual.items()}
        self.chosen: dict[str, str] = {}
        for given, column in columns.items():
            owners = [name for name, others in self.usual.items() if plain_name(given) in others]
            if not owners:
                raise UserError(f"--columns: this task has no field {given!r}. {choices(given, usual)}")
            self.chosen[given if given in owners else owners[0]] = column
        self.find = lru_cache(maxsize=256)(self._find)

    def _find(self, keys: tuple[str, ...]) -> dict[str, str]:
        """The key that fills each field."""
        by_name = {plain_name(key): key for key in reversed(keys)}
        found = {}
        for name, column in self.chosen.items():
            if column in keys or plain_name(column) in by_name:
                found[name] = column if column in keys else by_name[plain_name(column)]
            elif (index := self.number(name)) is not None and index < len(keys):
                found[name] = keys[index]
        for name, others in self.usual.items():
            free = (by_name[other] for other in others if other in by_name and by_name[other] not in found.values())
            if name not in self.chosen and (key := next(free, None)) is not None:
                found[name] = key
        return found

    def number(self, name: str) -> int | None:
        """The index of the column that `--columns` gives by number."""
        return next(iter(self.numbers(name)), None)

    def numbers(self, name: str) -> list[int]:
        """The indices of the columns that `--columns` gives as `3` or `3+4`. Users count from 1."""
        column = self.chosen.get(name, "")
        if not re.fullmatch(r"[0-9]{1,9}(\+[0-9]{1,9})*", column):
            return []
        indices = [int(number) - 1 for number in column.split("+")]
        if min(indices) < 0:
            raise UserError(f"--columns {name}={column}: columns are counted from 1.")
        return indices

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


def missing(values: Mapping[str, Any], *names: str) -> BadRecord:
    example = ",".join(f"{name}=NAME" for name in names)
    keys = ", ".join(map(str, values)) or "nothing"
    return BadRecord(f"found no {' or '.join(names)} among {keys[:300]}. Say where to look with --columns {example}.")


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
        raise BadRecord(f"{name} must be a whole number, not {shorten(value)}.")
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


#: Metrics from 0 to 100. A name such as `f1/PER` is a metric on one part.
Scores = dict[str, float]
