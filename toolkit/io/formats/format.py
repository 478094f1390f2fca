"""What a file format is, and the containers that any task's data may come in. A task's parser lists its formats."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from toolkit.errors import BadRecord, UserError, shorten
from toolkit.io.files import first_line, lines, require_file, suffix
from toolkit.io.formats.arrow import parquet_rows
from toolkit.io.formats.json_files import json_lines_rows, json_rows, looks_like_json
from toolkit.io.formats.tables import table_cells, table_rows
from toolkit.io.rows import Fields, Record, Row

_KINDS = {
    "json": "json",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "parquet": "parquet",
    "xml": "xml",
    **dict.fromkeys(("tmx", "xlf", "xliff", "sdlxliff", "mqxliff", "mxliff", "sgm", "sgml"), "xml"),
    "csv": "table",
    "tsv": "table",
    "xlsx": "table",
    "xlsm": "table",
}
_OTHER_PROGRAMS = ("xls", "ods", "numbers", "docx", "doc", "pdf", "zip", "spacy", "pkl")
_HEAD_LINES = 200
_HEAD_CHARACTERS = 20_000


#: Turns the rows of one shape of JSON or table, such as Label Studio's, into plain ones. It passes all others on.
Shape = Callable[[Iterable[Row], Fields], Iterable[Row]]


def container(path: Path, encoding: str) -> str:
    """`json`, `jsonl`, `parquet`, `xml`, `table`, or `text` for what only the task can tell."""
    require_file(path)
    ending = suffix(path)
    if ending in _OTHER_PROGRAMS:
        raise UserError(f"{path}: .{ending} files aren't read. Save the data as xlsx, CSV or JSON Lines.")
    kind = _KINDS.get(ending, "text")
    if kind in ("text", "jsonl") and path.is_file():
        line = first_line(path, encoding).strip()
        if line.startswith(("<?xml", "<srcset", "<refset", "<tmx", "<xliff")):
            return "xml"
        if looks_like_json(line):
            return "json" if line == "{" or line.startswith("[") else "jsonl"
    return kind


def container_rows(path: Path, encoding: str, fields: Fields, labelled: bool = True) -> Iterator[Row]:
    """One row per record. Text that is no other container is read as a table."""
    kind = container(path, encoding)
    if kind == "json":
        return json_rows(path, encoding)
    if kind == "jsonl":
        return json_lines_rows(path, encoding)
    if kind == "parquet":
        return parquet_rows(path)
    if kind == "xml":
        raise UserError(f"{path} is a kind of XML that this task doesn't read. See docs/formats.md for those it does.")
    return table_rows(path, table_cells(path, encoding, fields), fields, labelled)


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
