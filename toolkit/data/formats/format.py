"""What a file format is. A task's reader lists its formats in one table, and each has one small file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from toolkit.data.files import lines, suffix
from toolkit.data.formats.containers import container
from toolkit.data.rows import Fields, Record, Row
from toolkit.errors import BadRecord, UserError, shorten

_HEAD_LINES = 200
_HEAD_CHARACTERS = 20_000


@dataclass
class DataFile:
    """A file to read. `beside` lists all the files that were given with it, and `labelled` is false for inputs."""

    path: Path
    encoding: str
    fields: Fields
    beside: Sequence[Path] = ()
    labelled: bool = True
    #: Whether the user chose the order of `beside`.
    ordered: bool = True
    #: The folder of `--images`.
    images: str | None = None

    @cached_property
    def suffix(self) -> str:
        return suffix(self.path)

    @cached_property
    def container(self) -> str:
        return container(self.path, self.encoding)

    @cached_property
    def head(self) -> list[str]:
        """The first lines that aren't blank, where the file is plain text or a table in text."""
        if self.container not in ("text", "table") or self.suffix in ("xlsx", "xlsm"):
            return []
        filled = (line[:_HEAD_CHARACTERS] for _, line in self.lines() if line[:_HEAD_CHARACTERS].strip())
        return list(islice(filled, _HEAD_LINES))

    def lines(self) -> Iterator[tuple[int, str]]:
        return lines(self.path, self.encoding, newline="")

    def other(self, path: Path) -> "DataFile":
        """Another file, read in the same way."""
        return replace(self, path=path)

    def row(self, values: Record, where: str) -> Row:
        """A row whose fields have their own names."""
        return Row(values, self.path, where, is_named=True)

    def bad_row(self, problem: str, where: str) -> Row:
        return Row({}, self.path, where, BadRecord(problem))

    def line_rows(self, parse: Callable[[str], Record]) -> Iterator[Row]:
        """For a format with one record a line. `parse` raises `BadRecord`."""
        for number, line in self.lines():
            if line.strip():
                try:
                    yield self.row(parse(line.strip()), f"line {number}")
                except BadRecord as error:
                    yield self.bad_row(str(error), f"line {number}")

    def refusal(self, problem: str, remedy: str) -> UserError:
        """Shows what the file holds, so that the user sees what the reader saw."""
        seen = f" It begins {', '.join(shorten(line, 70) for line in self.head[:3])}." if self.head else ""
        return UserError(f"{self.path} {problem}.{seen} {remedy}")


@dataclass(frozen=True)
class Format:
    """`recognizes` needs evidence. `companions` are the files that `rows` reads along, such as brat's text."""

    name: str
    recognizes: Callable[[DataFile], bool]
    rows: Callable[[DataFile], Iterable[Row]]
    companions: Callable[[DataFile], Iterable[Path]] = lambda file: ()


#: Turns the rows of one shape of JSON or table, such as Label Studio's, into plain ones. It passes all others on.
Shape = Callable[[Iterable[Row], Fields], Iterable[Row]]


def each_row(expand: Callable[[Row, Fields], Iterable[Row] | None]) -> Shape:
    """A shape that looks at one row at a time. `expand` gives None for a row that isn't its own."""

    def shape(rows: Iterable[Row], fields: Fields) -> Iterator[Row]:
        for row in rows:
            try:
                expanded = None if row.is_named else expand(row, fields)
                yield from [row] if expanded is None else expanded
            except BadRecord as error:
                yield Row({}, row.path, row.where, error)

    return shape
