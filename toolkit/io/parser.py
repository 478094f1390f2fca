"""How a task's files become rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from toolkit.config.groups import ReadOptions
from toolkit.console import log, quiet
from toolkit.io.formats import wrappers
from toolkit.io.formats.format import DataFile, Format, Shape, container_rows
from toolkit.io.in_memory import memory_rows
from toolkit.io.rows import Fields, Record, Row
from toolkit.io.sources import Source, data_files

Writer = Callable[[Iterable[Record]], Iterator[str]]

_CONTAINER = Format(
    "tables and JSON",
    lambda file: True,
    lambda file: container_rows(file.path, file.encoding, file.fields, file.labelled),
)


class Choice(NamedTuple):
    """Each file with its format, and the files that those read along."""

    files: list[tuple[DataFile, Format]]
    companions: set[Path]


class FileParser:
    """Reads tables, JSON and Parquet. A task with formats of its own lists them in a subclass, in its `formats/`."""

    #: Files with a syntax of their own. The first that recognizes a file reads it.
    formats: Sequence[Format] = ()
    #: Ways to lay records out in JSON or a table. All rows pass through each in turn, those in memory too.
    shapes: Sequence[Shape] = (wrappers.shape,)
    #: Those that come after them for labelled data alone, because they join rows or mend labels.
    label_shapes: Sequence[Shape] = ()

    def rows(self, source: Source, options: ReadOptions, fields: Fields, labelled: bool = True) -> Iterator[Row]:
        """One row for each record, or for each input if not `labelled`."""
        if source.dataset is not None:
            yield from self._shaped(memory_rows(source.dataset, source.name), fields, labelled)
        chosen, _ = self.choose(source, options, fields, labelled)
        for file, form in chosen:
            is_empty = True
            for row in self._shaped(form.rows(file), fields, labelled):
                is_empty = False
                yield row
            if is_empty and len(chosen) > 1:
                log.warning(f"{file.path} holds no records.")

    def files_read(self, paths: Sequence[Path], options: ReadOptions, fields: Fields) -> list[Path]:
        """These files, and those that are read along with them."""
        with quiet():  # reading them tells what there is to tell
            chosen, companions = self.choose(Source(list(paths)), options, fields, labelled=True)
        return [*(file.path for file, _ in chosen), *companions]

    def choose(self, source: Source, options: ReadOptions, fields: Fields, labelled: bool) -> Choice:
        paths = data_files(source.paths)
        ordered = source.ordered and paths == source.paths
        chosen = []
        companions: set[Path] = set()
        for path in paths:
            if path.resolve() not in companions:
                file = DataFile(path, options.encoding, fields, paths, labelled, ordered, options.images)
                form = self.format_of(file)
                chosen.append((file, form))
                companions.update(other.resolve() for other in form.companions(file))
        return Choice([(file, form) for file, form in chosen if file.path.resolve() not in companions], companions)

    def format_of(self, file: DataFile) -> Format:
        return next(form for form in (*self.formats, _CONTAINER) if form.recognizes(file))

    def _shaped(self, rows: Iterable[Row], fields: Fields, labelled: bool) -> Iterable[Row]:
        for shape in (*self.shapes, *self.label_shapes) if labelled else self.shapes:
            rows = shape(rows, fields)
        return rows

    def named(self, values: Record, fields: Fields) -> Record:
        """A row's values, with the fields under their own names."""
        return fields.rename(values)

    def holds_records(self, file: DataFile) -> bool:
        """Whether a plain text file that is given to `predict` holds labelled records, and not an input a line."""
        return False

    def own_columns(self, row: Row, fields: Fields) -> Record:
        """Of an input's columns, those that have a label's name but hold the user's own values, and so are kept."""
        return {}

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
