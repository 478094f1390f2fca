"""How a task's files become rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from toolkit.config.groups import ReadOptions
from toolkit.data.formats.containers import container_rows
from toolkit.data.rows import Fields, Record, Row
from toolkit.data.sources import Source

Writer = Callable[[Iterable[Record]], Iterator[str]]


class Reader:
    """Reads tables, JSON and Parquet. A task with formats of its own has a subclass in its `formats.py`."""

    def rows(self, source: Source, options: ReadOptions, fields: Fields) -> Iterator[Row]:
        """One row for each record in the files."""
        for path in source.paths:
            yield from container_rows(path, options.encoding, fields)

    def input_rows(self, source: Source, options: ReadOptions, fields: Fields) -> Iterator[Row]:
        """One row for each input in files that aren't plain text."""
        return self.rows(source, options, fields)

    def named(self, values: Record, fields: Fields) -> Record:
        """A row's values, with the fields under their own names."""
        return fields.rename(values)

    def expand(self, argument: str) -> Iterable[str]:
        """The inputs that one command-line argument stands for."""
        return [argument]

    def line(self, text: str, path: Path, options: ReadOptions) -> str:
        """The input that a line of the plain text file `path` stands for."""
        return text

    def relocate(self, record: Record, folder: Path) -> Record:
        """The record as a file in `folder` should hold it. Only a task whose records name files has to care."""
        return record

    def writers(self) -> Mapping[str, Writer]:
        """The task's own formats for `convert --to`."""
        return {}
