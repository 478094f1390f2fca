"""Rows as a CSV, TSV, xlsx or Parquet file. A cell that is text stays text in a spreadsheet."""

import csv
import json
import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime
from itertools import islice
from math import isfinite
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

from toolkit.console import count, log
from toolkit.data.formats.tables import guard
from toolkit.data.frames import CELL_CHARACTERS, OFFSET_COLUMNS
from toolkit.data.outputs import replacing
from toolkit.data.rows import Record
from toolkit.data.spool import chunks
from toolkit.errors import UserError

SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
_SPREADSHEET_DIGITS = 15
_EXACT_FLOAT = 2**53
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+([.,][0-9]+)?")
# What XML can't hold is written as _xHHHH_, so a text that spells such a code needs its underscore written so too.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


class _Table:
    """Rows that wait in a temporary file until the last has shown what the columns are."""

    def __init__(self, rows: Iterable[Record], file: IO[bytes]) -> None:
        #: Each column, with the types of its values.
        self.columns: dict[str, set[type]] = {}
        #: The columns with a whole number that a float would round.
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
