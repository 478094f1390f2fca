"""The inputs of a prediction, from files, folders and a program's own data."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from toolkit.config.groups import ReadOptions
from toolkit.console import count, log
from toolkit.errors import BadRecord, UserError, choices, shorten
from toolkit.io.documents import DOCUMENT_SUFFIXES, UNITS, Unit, folder_files, read_passages
from toolkit.io.files import STDIN, require_file, suffix
from toolkit.io.formats.format import DataFile, container
from toolkit.io.in_memory import is_in_memory, plain_records
from toolkit.io.records import Readable, input_rows, named_values, stop_or_skip
from toolkit.io.rows import Fields, Record, Row, free_name, with_true_cause
from toolkit.io.sources import IMAGE_SUFFIXES, Source
from toolkit.text.segmentation import is_hard_wrapped

_RECORD_SUFFIXES = ("jsonl", "ndjson", "json", "csv", "tsv", "xlsx", "parquet", "conll")
_HINT_LINES = 200
_NO_OPTIONS = ReadOptions()


class Failed(dict[str, Any]):
    """`{"error": …}` in place of an input that was skipped as bad. An input's own `error` key is no such thing."""


@dataclass(frozen=True)
class InputFile:
    """With a `unit`, the file is plain text. Without, its content tells. `named` puts its name in each record."""

    path: Path
    unit: Unit | None
    named: bool


def input_files(task: Readable, paths: Sequence[str | os.PathLike[str]], unit: Unit | None = None) -> list[InputFile]:
    """The files that these files and folders stand for. `-` is standard input."""
    if unit is not None and unit not in UNITS:
        raise UserError(f"There is no unit {unit!r}. {choices(str(unit), UNITS)}")
    reads_text = task.schema.reads_text
    if unit and not reads_text:
        raise UserError("--unit divides text, and this task reads none. Leave it out.")
    named = reads_text and (len(paths) > 1 or unit is not None)
    files = []
    for path in (STDIN if given == "-" else Path(given) for given in paths):
        if path.is_dir():
            for file in folder_files(path, DOCUMENT_SUFFIXES if reads_text else IMAGE_SUFFIXES, _RECORD_SUFFIXES):
                is_document = suffix(file) in DOCUMENT_SUFFIXES
                files.append(InputFile(file, (unit or "document") if is_document else None, reads_text))
        else:
            require_file(path)
            files.append(InputFile(path, unit, named and path != STDIN))
    return files


def read_inputs(
    task: Readable, paths: Sequence[str | os.PathLike[str]], options: ReadOptions, unit: Unit | None = None
) -> Iterator[Record]:
    """Checked inputs from files and folders."""
    return file_inputs(task, input_files(task, paths, unit), options, {})


def file_inputs(task: Readable, files: Iterable[InputFile], options: ReadOptions, shared: Record) -> Iterator[Record]:
    """Each input is filled up from `shared`. With `--skip-bad`, a bad one becomes a `Failed`."""
    fields = Fields(task.fields, options.columns)
    bad = 0
    renamed = False
    hint = _ParagraphHint(task.inputs[0])
    for file in files:
        rows = _rows(task, file, options, fields)
        for row in hint.watching(rows) if file.unit is None and task.schema.reads_text else rows:
            try:
                if isinstance(row.error, BadRecord):
                    raise row.error
                record = task.input(shared | named_values(task, row, fields)) | task.parser.own_columns(row, fields)
            except BadRecord as fault:
                error = with_true_cause(fault, row.values, fields)
                stop_or_skip(row, error, options)
                bad += 1
                yield Failed(error=f"{row.place}: {error}")
                continue
            if file.named and record.get("file", str(file.path)) != str(file.path):
                name = free_name("file", record)
                record[name] = record.pop("file")
                if not renamed:
                    log.warning(f'An output names its "file", so the input\'s own is kept as "{name}".')
                renamed = True
            yield {"file": str(file.path)} | record if file.named else record
    if bad:
        log.warning(f"{count(bad, 'input')} got an error record in place of a prediction.")


@dataclass
class _ParagraphHint:
    """Tells once that a file, which is read a line at a time by default, has its sentences cut by line breaks."""

    field: str
    is_given: bool = False

    def watching(self, rows: Iterator[Row]) -> Iterator[Row]:
        head = []
        for row in islice(rows, _HINT_LINES):
            if row.is_line:
                head.append(row.values[self.field])
            yield row
        if head and not self.is_given and is_hard_wrapped("\n".join(head)):
            self.is_given = True
            log.warning(
                f"{row.path} looks hard-wrapped, and is read a line at a time, which cuts its sentences. "
                "Give --unit paragraph to read them whole."
            )
        yield from rows


def _rows(task: Readable, file: InputFile, options: ReadOptions, fields: Fields) -> Iterator[Row]:
    first = task.inputs[0]
    unit = _unit(file, options, fields)
    if not task.schema.reads_text and suffix(file.path) in IMAGE_SUFFIXES:
        yield Row({first: str(file.path)}, file.path, "the image", is_named=True)
    elif file.unit is None and _holds_records(task, file.path, options, fields):
        yield from task.parser.rows(Source([file.path]), options, fields, labelled=False)
    elif unit is None:
        yield from input_rows(task, file.path, options, fields)
    else:
        try:
            for text, offset, line in read_passages(file.path, unit, options.encoding):
                place = {} if unit == "document" else {"line": line, "offset": offset}
                yield Row(place | {first: text}, file.path, f"line {line}", is_named=True, is_line=unit == "line")
        except UserError as error:
            if not options.skip_bad:
                raise
            yield Row({}, file.path, "its text", BadRecord(str(error)))


def _holds_records(task: Readable, path: Path, options: ReadOptions, fields: Fields) -> bool:
    if not path.is_file() or container(path, options.encoding) != "text":
        return False
    return task.parser.holds_records(DataFile(path, options.encoding, fields))


def _unit(file: InputFile, options: ReadOptions, fields: Fields) -> Unit | None:
    """None for a file of records, and for a lone file of lines, whose outputs need no place."""
    ending = suffix(file.path)
    if file.unit and (file.path == STDIN or ending in DOCUMENT_SUFFIXES):
        return file.unit
    if not file.named or fields.chosen or ending in _RECORD_SUFFIXES:
        return None
    if file.unit or ending in DOCUMENT_SUFFIXES:
        return (file.unit or "line") if container(file.path, options.encoding) == "text" else None
    return None


def checked_input(task: Readable, item: object) -> Record:
    """A string or a record as prediction may see it. Nothing here is opened as a file of inputs."""
    if type(item) is str:
        return task.input({task.inputs[0]: item})
    if type(item) is dict or isinstance(item, Mapping):
        return task.input(dict(item))
    if isinstance(item, str | os.PathLike):
        return task.input({task.inputs[0]: os.fspath(item)})
    if isinstance(item, float) and item != item:  # NaN is an empty cell of a DataFrame's column
        return task.input({task.inputs[0]: ""})
    raise BadRecord(f"must be a string or a record, not {shorten(item)}.")


def given_inputs(
    task: Readable, data: Any, options: ReadOptions = _NO_OPTIONS, unit: Unit | None = None
) -> Iterator[Record]:
    """Checked inputs from what a program hands to `predict`. A `Path` is read, and a string is always a text."""
    for number, item in enumerate(data if type(data) is list else _items(task, data), 1):
        try:
            if type(item) is str:
                yield task.input({task.inputs[0]: item})
            elif type(item) is dict or isinstance(item, Mapping):
                yield _record_input(task, dict(item), options)
            elif isinstance(item, os.PathLike) and _holds_inputs(task, Path(item)):
                yield from read_inputs(task, [item], options, unit)
            else:
                yield checked_input(task, item)
        except BadRecord as error:
            if not options.skip_bad:
                raise UserError(f"Input {number}: {error}") from None
            log.warning(f"skipped input {number}: {error}")
            yield Failed(error=f"Input {number}: {error}")


def _items(task: Readable, data: Any) -> Iterable[Any]:
    if isinstance(data, str):
        if task.schema.reads_text and names_a_file(data):
            log.warning(f"{data} is taken as the text itself. To read what it holds, pass Path({data!r}).")
        return [data]
    if isinstance(data, os.PathLike) or is_one_record(data):
        return [data]
    if hasattr(data, "to_frame"):  # a Series
        return ("" if value is None else value for value in plain_records(data))
    if isinstance(data, Mapping) or (is_in_memory(data) and not isinstance(data, list | tuple)):
        return plain_records(data)
    try:
        return iter(data)
    except TypeError:
        kinds = "strings or records, a DataFrame, a Dataset or a Path"
        raise UserError(f"The inputs must be {kinds}, not {shorten(data)}.") from None


def is_one_record(data: object) -> bool:
    """A DatasetDict is a mapping too."""
    return isinstance(data, Mapping) and not any(hasattr(part, "features") for part in data.values())


def names_a_file(text: str) -> bool:
    """Whether a text was more likely meant as a path."""
    return ("." in text[-9:-1] or "/" in text or "\\" in text) and len(text) < 260 and os.path.exists(text)  # noqa: PTH110


def _holds_inputs(task: Readable, path: Path) -> bool:
    """False for the path of an image, which is itself the input."""
    return task.schema.reads_text or path.is_dir() or suffix(path) in (*_RECORD_SUFFIXES, "txt")


def _record_input(task: Readable, values: Record, options: ReadOptions) -> Record:
    if not options.columns and task.inputs[0] in values and task.inputs[-1] in values:
        return task.input(values)
    fields = Fields(task.fields, options.columns)
    row = Row({str(key): value for key, value in values.items()}, Path(), "")
    return task.input(named_values(task, row, fields)) | task.parser.own_columns(row, fields)
