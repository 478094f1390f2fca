"""CSV, TSV and xlsx. Every cell stays text, so `NA`, `null` and `007` are what they say."""

import csv
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime, time
from itertools import chain, islice
from pathlib import Path

from toolkit.config import limits
from toolkit.console import log
from toolkit.errors import BadRecord, UserError
from toolkit.io.files import raw_lines, require_file, suffix, too_large, unpacked_limit
from toolkit.io.rows import Fields, Row, plain_name

Cells = tuple[int, list[str]]
HEADER_SEARCH = 30
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def guard(cell: str) -> str:
    """A cell that no spreadsheet will run as a formula. Reading a CSV file takes the apostrophe off again."""
    return "'" + cell if _FORMULA.match(cell) else cell


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def table_cells(path: Path, encoding: str, fields: Fields) -> Iterator[Cells]:
    """Each row's first line and cells."""
    if suffix(path) in ("xlsx", "xlsm"):
        return _workbook_cells(path, fields)
    csv.field_size_limit(limits.LINE_CHARACTERS)
    head = list(islice(raw_lines(path, encoding, newline=""), 200))
    delimiter = _delimiter(head, fields, "\t,;|" if suffix(path) != "csv" else ",;\t|")
    if delimiter == "\t" and not _is_quoted(path, encoding):
        numbered = enumerate(raw_lines(path, encoding, newline=""), 1)
        return ((number, line.rstrip("\r\n").split("\t")) for number, line in numbered)
    # Typed as `a, b`. Otherwise a leading space belongs to its cell, where offsets may count it.
    first = next((row for row in csv.reader(head, delimiter=delimiter) if len(row) > 1 and any(row)), ["", ""])
    return _quoted_cells(path, encoding, delimiter, all(cell.startswith(" ") for cell in first[1:]))


def _delimiter(head: list[str], fields: Fields, candidates: str) -> str:
    def fit(delimiter: str) -> tuple[int, float]:
        rows = [row for row in csv.reader(head, delimiter=delimiter) if len(row) > 1]
        named = max((_named(row, fields) for row in rows[:HEADER_SEARCH]), default=0)
        alike = max(Counter(map(len, rows)).values(), default=0)
        # Commas are common in text and tabs are not, so a file of tabs counts as one even with a few ragged rows.
        # Pipes count only on the evidence of a header.
        return named if named > 1 else 0, alike * {"\t": 2, "|": 0}.get(delimiter, 1)

    # A one-column file has no delimiter to find, and its text may hold any of them.
    first = next((line.strip() for line in head if line.strip()), "")
    return candidates[0] if _named([first.strip('"')], fields) else max(candidates, key=fit)


def _is_quoted(path: Path, encoding: str) -> bool:
    """Spreadsheets quote a TSV cell that holds a quote or a line break. Most corpora quote nothing."""
    for line in raw_lines(path, encoding, newline=""):
        cells = line.rstrip("\r\n").split("\t") if '"' in line else ()
        if any('"' in cell.strip('"').replace('""', "") for cell in cells):
            return False
    try:
        rows = csv.reader(raw_lines(path, encoding, newline=""), delimiter="\t", strict=True)
        return not any("\t" in cell and "\n" in cell for row in rows for cell in row)
    except csv.Error:
        return False


def _quoted_cells(path: Path, encoding: str, delimiter: str, spaced: bool) -> Iterator[Cells]:
    reader = csv.reader(
        raw_lines(path, encoding, newline=""), delimiter=delimiter, skipinitialspace=spaced, strict=True
    )
    line = 1
    try:
        for cells in reader:
            yield line, [_unguard(cell) for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{path}, line {line}: a quoted cell isn't closed properly ({error}). "
            'Put the whole cell in quotes, and write a quote inside it as "".'
        ) from None


def _workbook_cells(path: Path, fields: Fields) -> Iterator[Cells]:
    import openpyxl

    require_file(path)
    try:
        with zipfile.ZipFile(path) as archive:
            limit = min(unpacked_limit(path), limits.DOCUMENT_BYTES)
            if sum(member.file_size for member in archive.infolist()) > limit:
                raise too_large(path, limit)
        with path.open("rb") as file:
            with warnings.catch_warnings(action="ignore"):  # of styles and extensions that aren't read
                sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # some writers store a wrong size, which would hide rows
            tops = [[list(map(_cell_text, row)) for row in islice(sheet.values, HEADER_SEARCH)] for sheet in sheets]
            used = [(sheet, top) for sheet, top in zip(sheets, tops, strict=True) if any(map(any, top))]
            if not used:
                return
            sheet, _ = max(used, key=lambda pair: max(_named(row, fields) for row in pair[1]))
            if len(used) > 1:
                log.warning(f"{path} has {len(used)} sheets, and only {sheet.title!r} is read.")
            for number, row in enumerate(sheet.values, 1):
                yield number, list(map(_cell_text, row))
    except UserError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise
        raise UserError(f"{path} is not a readable xlsx workbook ({error}). Save it again as xlsx.") from None


def _cell_text(value: object) -> str:
    from openpyxl.utils.escape import unescape

    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, bool):
        return str(value).upper()
    return "" if value is None else unescape(str(value))


def _named(cells: list[str], fields: Fields) -> int:
    """How many of these cells name a field."""
    names = {plain_name(cell) for cell in cells if len(cell) < 100}
    wanted = (
        [plain_name(fields.chosen[name])] if name in fields.chosen else usual for name, usual in fields.usual.items()
    )
    return len(
        {next((name for name in usual if name in names and not name.isdecimal()), "") for usual in wanted} - {""}
    )


def find_header(head: list[Cells], fields: Fields) -> int | None:
    """Which of the first rows is the header: the one that names the most fields. Titles may stand above it."""
    filled = [index for index, (_, cells) in enumerate(head) if any(map(str.strip, cells))]
    best = max(filled, key=lambda index: _named(head[index][1], fields), default=None)
    if best is None or not (named := _named(head[best][1], fields)):
        return None
    # One usual name further down is more likely a word of the data, unless only titles come before it.
    titles_only = all(sum(bool(cell.strip()) for cell in head[index][1]) == 1 for index in filled if index < best)
    return best if named > 1 or titles_only else None


def _names_and_body(head: list[Cells], fields: Fields) -> tuple[list[str], list[Cells]]:
    """Where no name is known, the first row is the header, unless `--columns` gives numbers."""
    index = find_header(head, fields)
    if index is None and any(fields.number(name) is not None for name in fields.chosen):
        return [""] * max((len(row) for _, row in head), default=0), head
    if index is None:
        index = next((index for index, (_, row) in enumerate(head) if any(map(str.strip, row))), None)
    return ([], []) if index is None else ([name.strip() for name in head[index][1]], head[index + 1 :])


def table_rows(
    path: Path, cells: Iterable[Cells], fields: Fields, labelled: bool = True, keep_blank: bool = False
) -> Iterator[Row]:
    """Rows by column name. Among the inputs of a single column, an empty row is an empty input."""
    cells = iter(cells)
    header, body = _names_and_body(list(islice(cells, HEADER_SEARCH)), fields)
    if twice := [name for name in fields.find(tuple(header)).values() if name and header.count(name) > 1]:
        raise UserError(f"{path} has two columns named {twice[0]!r}. Rename one of them.")
    firsts = {name: index for index, name in reversed(list(enumerate(header)))}
    keys = [name if name and firsts[name] == index else f"column {index + 1}" for index, name in enumerate(header)]
    unnamed = {key for key, name in zip(keys, header, strict=True) if not name} - set(fields.find(tuple(keys)).values())
    is_one_input = not labelled and len(keys) == 1
    gaps: list[Row] = []  # those at the table's end are no rows of it
    for number, row in chain(body, cells):
        where = f"line {number}"
        is_blank = not any(map(str.strip, row))
        if is_blank and is_one_input:
            gaps.append(Row({keys[0]: ""}, path, where))
            if not row or suffix(path) != "csv":  # but "" in CSV was written on purpose
                continue
        yield from gaps
        gaps.clear()
        if is_blank or ([cell.strip() for cell in row] == header and not is_one_input):
            if keep_blank and not is_one_input:
                yield Row({}, path, where)
        elif any(map(str.strip, row[len(keys) :])):
            problem = f"has {len(row)} cells, not {len(keys)}. Put a cell that holds the separator in quotes."
            yield Row({}, path, where, BadRecord(problem))
        else:
            pairs = zip(keys, chain(row, [""] * len(keys)), strict=False)
            yield Row({key: cell for key, cell in pairs if cell or key not in unnamed}, path, where)
