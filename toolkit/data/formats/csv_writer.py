"""Records as CSV, with lists as JSON in their cells."""

import csv
import io
import json
from collections.abc import Iterable, Iterator

from toolkit.data.formats.tables import guard
from toolkit.data.rows import Record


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
