"""Records as a table: a DataFrame, or a CSV, TSV, xlsx or Parquet file. Text stays text in a spreadsheet."""

import csv
import io
import json
import pickle
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime
from itertools import islice
from math import isfinite
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import IO, TYPE_CHECKING, Any
from zipfile import ZIP_DEFLATED, ZipFile

from toolkit.console import count, log
from toolkit.errors import UserError, shorten
from toolkit.io.formats.tables import guard
from toolkit.io.rows import Record, chunks, free_name
from toolkit.io.writing import replacing

if TYPE_CHECKING:
    from pandas import DataFrame

#: Integers, in columns that are empty where nothing was found.
OFFSET_COLUMNS = ("start", "end", "file_start", "file_end")
#: The most that a spreadsheet's cell holds.
CELL_CHARACTERS = 32_767
#: A longer cell stands on its input's first row alone, or a table would grow with the square of a text's length.
REPEATED_CHARACTERS = 2000
_SPAN_COLUMNS = {"start": "start", "end": "end", "label": "label", "span": "text", "score": "score"}
_ANSWER_COLUMNS = {"answer": "text", "start": "start", "end": "end", "score": "score"}
SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
_SPREADSHEET_DIGITS = 15
_EXACT_FLOAT = 2**53
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+([.,][0-9]+)?")
# What XML can't hold is written as _xHHHH_, so a text that spells such a code needs its underscore written so too.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def to_frame(outputs: Iterable[Record]) -> "DataFrame":
    """The table that `predict --output FILE.csv` writes. A tagger's has a row for each span."""
    import pandas

    records: Any = [outputs] if isinstance(outputs, Mapping) else outputs
    if not isinstance(records, Iterable):
        raise UserError(f"to_frame takes the records that predict gives, not {shorten(outputs)}.")
    frame = pandas.DataFrame(list(table_rows(records)))
    has_offsets = "span" in frame or "answer" in frame
    return frame.astype({name: "Int64" for name in OFFSET_COLUMNS if has_offsets and name in frame})


def table_rows(records: Iterable[Record]) -> Iterator[Record]:
    renamed: set[str] = set()
    for record in records:
        rows = _record_rows(record)
        for name in rows[0].keys() - record.keys() - renamed:
            if name.startswith("input_"):
                renamed.add(name)
                log.warning(
                    f'The table has a "{name.rpartition("input_")[2]}", so the input\'s own is kept as "{name}".'
                )
        yield from rows


def _record_rows(record: Record) -> list[Record]:
    """At least one row, with the input's own keys first."""
    if not isinstance(record, Mapping):
        raise UserError(f"A table is made of the records that predict gives, not of {shorten(record)}.")
    if "text" in record and isinstance(record.get("spans"), list):
        own = _without(record, "spans", "words")
        if "file" in own and len(own["text"]) > CELL_CHARACTERS:
            own["text"] = None  # no spreadsheet could hold it, and the file does
        return _rows_of(own, record["spans"] or [{}], _SPAN_COLUMNS, "span")
    if "question" in record and isinstance(record.get("answers"), list):
        if record["answers"]:
            return _rows_of(_without(record, "answers"), record["answers"], _ANSWER_COLUMNS, "answer")
        return _rows_of(_without(record, "answers", "score"), [{"score": record.get("score")}], _ANSWER_COLUMNS, "")
    if "image" in record and isinstance(record.get("captions"), list):
        captions = [{"text": text} for text in record["captions"]]
        return _rows_of(_without(record, "captions"), captions or [{}], {"caption": "text"}, "caption")
    return [dict(record)]


def _without(record: Record, *keys: str) -> Record:
    return {key: value for key, value in record.items() if key not in keys}


def _rows_of(record: Record, found: list[Record], columns: dict[str, str], noun: str) -> list[Record]:
    """`columns` gives the key in what was found that fills each column."""
    own = {free_name(key, record) if key in columns else key: value for key, value in record.items()}
    repeated = {key: None if len(str(value)) > REPEATED_CHARACTERS else value for key, value in own.items()}
    rows: list[Record] = []
    for item in found:
        row: dict[str, Any] = (repeated if rows else own) | {column: item.get(key) for column, key in columns.items()}
        for key, value in _without(item, *columns.values()).items():
            row[f"{noun}_{key}" if key in own else key] = value
        rows.append(row)
    return rows


def csv_lines(records: Iterable[Record]) -> Iterator[str]:
    rows = list(records)  # the header needs every key
    keys = list(dict.fromkeys(key for row in rows for key in row))
    yield _line(keys)
    yield from (_line(row.get(key) for key in keys) for row in rows)


def _line(values: Iterable[object]) -> str:
    cells = (
        value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False, default=str)
        for value in values
    )
    # All in quotes, since a spreadsheet that splits at semicolons would otherwise find new cells, and formulas in them.
    csv.writer(line := io.StringIO(), quoting=csv.QUOTE_ALL).writerow(map(guard, cells))
    return line.getvalue().removesuffix("\r\n")


class _Table:
    """Rows that wait in a temporary file until the last has shown what the columns are."""

    def __init__(self, rows: Iterable[Record], file: IO[bytes]) -> None:
        #: Each column, with the types of its values.
        self.columns: dict[str, set[type]] = {}
        #: The columns with an integer that a float would round.
        self.with_large_numbers: set[str] = set()
        self.is_ascii = True
        self.length = 0
        self._file = file
        self._chunks = 0
        for chunk in chunks(map(self._surveyed, rows)):
            pickle.dump(chunk, file)
            self._chunks += 1
            self.length += len(chunk)

    def _surveyed(self, row: Record) -> Record:
        cells = {_encodable(str(key)): _cell(value) for key, value in row.items()}
        for key, value in cells.items():
            self.columns.setdefault(key, set()).add(type(value))
            self.is_ascii &= key.isascii() and (type(value) is not str or value.isascii())
            if type(value) is int and abs(value) > _EXACT_FLOAT:
                self.with_large_numbers.add(key)
        return cells

    def rows(self) -> Iterator[Record]:
        self._file.seek(0)
        for _ in range(self._chunks):
            yield from pickle.load(self._file)


def is_table(output: str) -> bool:
    return Path(output).suffix.lower() in _WRITERS


def write_table(rows: Iterable[Record], output: str) -> None:
    with replacing(output) as path, TemporaryFile() as file:
        _WRITERS[Path(output).suffix.lower()](_Table(rows, file), path)


def _cell(value: Any) -> Any:
    """A value that every format can hold."""
    if isinstance(value, str):
        return _encodable(value)
    if isinstance(value, float):
        return value if isfinite(value) else None
    if isinstance(value, int):
        return value if abs(value) < 2**63 else str(value)
    if isinstance(value, datetime) and value.tzinfo:
        return value.isoformat()
    if value is None or isinstance(value, date):
        return value
    return _encodable(
        json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else str(value)
    )


def _encodable(text: str) -> str:
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def _write_csv(table: _Table, path: Path, delimiter: str = ",") -> None:
    # Excel reads UTF-8 only after a BOM. Text is quoted, or one that splits at semicolons would find formulas in it.
    with path.open("w", encoding="utf-8" if table.is_ascii else "utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
        if table.columns:
            writer.writerow(map(_guarded, table.columns))
        writer.writerows([_guarded(row.get(key)) for key in table.columns] for row in table.rows())


def _write_tsv(table: _Table, path: Path) -> None:
    _write_csv(table, path, "\t")


def _guarded(value: Any) -> Any:
    return guard(value) if isinstance(value, str) and not _NEGATIVE_NUMBER.fullmatch(value) else value


def _write_xlsx(table: _Table, path: Path) -> None:
    from lxml.etree import SerialisationError
    from openpyxl import Workbook
    from openpyxl.writer.excel import ExcelWriter

    if len(table.columns) > SHEET_COLUMNS:
        raise UserError(
            f"The table has {len(table.columns):,} columns, and a sheet holds {SHEET_COLUMNS:,}. "
            "Give --output a name that ends in .csv, .parquet or .jsonl."
        )
    book = Workbook(write_only=True)
    try:
        _fill_workbook(book, table)
        # `book.save` leaves the archive open where it fails.
        with ZipFile(path, "w", ZIP_DEFLATED) as archive:
            ExcelWriter(book, archive).save()
    except SerialisationError as error:  # a sheet is written to a temporary file first
        raise UserError(f"Can't write the workbook ({error}). Check the free space in {gettempdir()}.") from None
    finally:
        for sheet in book.worksheets:
            with suppress(Exception):  # one that is left open prints a traceback as it is collected
                sheet.close()


def _fill_workbook(book: Any, table: _Table) -> None:
    from openpyxl import LXML
    from openpyxl.cell import WriteOnlyCell

    cut = 0

    def cell(value: Any) -> Any:
        nonlocal cut
        if isinstance(value, int) and abs(value) >= 10**_SPREADSHEET_DIGITS:
            value = str(value)
        if not isinstance(value, str):
            return value
        escaped = _NOT_XML.sub(lambda match: f"_x{ord(match.group()):04X}_", value)
        # Offsets count a carriage return. Only lxml writes one so that a parser doesn't take it for a line feed.
        escaped = escaped if LXML else escaped.replace("\r", "_x000D_")
        cut += len(escaped) > CELL_CHARACTERS
        text = WriteOnlyCell(sheet, escaped[:CELL_CHARACTERS])
        text.data_type = "s"  # or openpyxl would store `=1+1` as a formula and `#N/A` as an error
        return text

    rows = table.rows()
    for number, _ in enumerate(range(0, max(table.length, 1), SHEET_ROWS - 1), 1):
        sheet = book.create_sheet("predictions" if number == 1 else f"predictions {number}")
        sheet.freeze_panes = "A2"
        sheet.append([cell(key) for key in table.columns])
        for row in islice(rows, SHEET_ROWS - 1):
            sheet.append([cell(row.get(key)) for key in table.columns])
    if len(book.worksheets) > 1:
        log.warning(f"A sheet holds {SHEET_ROWS:,} rows, so the table runs over {len(book.worksheets)} sheets.")
    if cut:
        log.warning(f"Cut {count(cut, 'cell')} to Excel's {CELL_CHARACTERS:,} characters. Other formats cut none.")


def _write_parquet(table: _Table, path: Path) -> None:
    import pyarrow
    from pyarrow import parquet

    known = {
        frozenset([bool]): pyarrow.bool_(),
        frozenset([int]): pyarrow.int64(),
        frozenset([float]): pyarrow.float64(),
        frozenset([int, float]): pyarrow.float64(),
        frozenset([date]): pyarrow.date32(),
        frozenset([datetime]): pyarrow.timestamp("us"),
    }
    # So that a file in which nothing was found has the same types as any other.
    usual: dict[str, set[type]] = {name: {int} for name in OFFSET_COLUMNS}
    usual["score"] = {float}
    kinds = {key: types - {type(None)} or usual.get(key, set()) for key, types in table.columns.items()}
    kinds |= {key: {str} for key in table.with_large_numbers if float in kinds[key]}
    schema = pyarrow.schema([(key, known.get(frozenset(types), pyarrow.string())) for key, types in kinds.items()])
    with parquet.ParquetWriter(path, schema) as writer:
        for chunk in chunks(table.rows()):
            arrays = []
            for column in schema:
                values = [row.get(column.name) for row in chunk]
                convert = {pyarrow.string(): str, pyarrow.float64(): float}.get(column.type)
                arrays.append([convert(value) if convert and value is not None else value for value in values])
            writer.write_table(pyarrow.table(arrays, schema=schema))


_WRITERS: dict[str, Callable[[_Table, Path], None]] = {
    ".csv": _write_csv,
    ".tsv": _write_tsv,
    ".xlsx": _write_xlsx,
    ".parquet": _write_parquet,
}
