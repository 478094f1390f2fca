"""How a task's files become rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from toolkit.config.groups import ReadOptions
from toolkit.console import log
from toolkit.data.formats.containers import container_rows
from toolkit.data.formats.format import DataFile, Format, Shape
from toolkit.data.in_memory import memory_rows
from toolkit.data.rows import Fields, Record, Row
from toolkit.data.sources import Source

Writer = Callable[[Iterable[Record]], Iterator[str]]

_CONTAINER = Format(
    "tables and JSON", lambda file: True, lambda file: container_rows(file.path, file.encoding, file.fields)
)


class Reader:
    """Reads tables, JSON and Parquet. A task with formats of its own lists them in a subclass, in its `formats/`."""

    #: Files with a syntax of their own. The first that recognizes a file reads it.
    formats: Sequence[Format] = ()
    #: Ways to lay records out in JSON or a table. All rows pass through each in turn, those in memory too.
    shapes: Sequence[Shape] = ()

    def rows(self, source: Source, options: ReadOptions, fields: Fields, labelled: bool = True) -> Iterator[Row]:
        """One row for each record, or for each input if not `labelled`."""
        if source.dataset is not None:
            yield from self._shaped(memory_rows(source.dataset, source.name), fields)
        files = [DataFile(path, options.encoding, fields, source.paths, labelled) for path in source.paths]
        chosen = [(file, self.format_of(file)) for file in files]
        companions = {path.resolve() for file, form in chosen for path in form.companions(file)}
        for file, form in chosen:
            if file.path.resolve() in companions:
                continue
            is_empty = True
            for row in self._shaped(form.rows(file), fields):
                is_empty = False
                yield row
            if is_empty and len(files) > 1:
                log.warning(f"{file.path} holds no records.")

    def format_of(self, file: DataFile) -> Format:
        return next(form for form in (*self.formats, _CONTAINER) if form.recognizes(file))

    def companions(self, paths: Sequence[Path], options: ReadOptions, fields: Fields) -> list[Path]:
        """The other files that reading these opens."""
        files = [DataFile(path, options.encoding, fields, paths) for path in paths]
        return [path for file in files for path in self.format_of(file).companions(file)]

    def _shaped(self, rows: Iterable[Row], fields: Fields) -> Iterable[Row]:
        for shape in self.shapes:
            rows = shape(rows, fields)
        return rows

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
