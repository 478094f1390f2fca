"""Text and spreadsheets in no format of their own: a table if it has a header, and otherwise columns."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

from toolkit.data.formats.format import DataFile, Format
from toolkit.data.formats.tables import HEADER_SEARCH, find_header, table_cells, table_rows
from toolkit.data.rows import Row

from .columns import column_rows, split_columns
from .tags import is_tag


def _recognizes(file: DataFile) -> bool:
    return file.container in ("table", "text")


def _rows(file: DataFile, polarities: bool) -> Iterator[Row]:
    fields = file.fields
    is_text = file.container == "text" or (file.suffix == "tsv" and not _is_spreadsheets(file))
    if not is_text or _has_header(file):
        cells = table_cells(file.path, file.encoding, fields)
        head = list(islice(cells, HEADER_SEARCH))
        cells = chain(head, cells)
        has_texts = fields.number("text") is not None or (not file.labelled and fields.number("tokens") is None)
        if has_texts or find_header(head, fields) is not None:
            return table_rows(file.path, cells, fields, file.labelled, keep_blank=True)
        if not is_text:
            return column_rows(file, cells, polarities)
    cells = split_columns(file.lines())
    head = list(islice(cells, 1))
    first = head[0][1] if head else []
    is_named = fields.is_header(first, "tokens", "tags") or (len(first) > 2 and fields.is_header(first, "tokens"))
    has_names = is_named and not any(map(is_tag, first))
    return column_rows(file, cells if has_names else chain(head, cells), polarities)


def _is_spreadsheets(file: DataFile) -> bool:
    """Whether a program saved it with every cell in quotes, or with another separator than its name says."""
    is_quoted = all(line.startswith('"') and line.endswith('"') for line in file.head)
    has_other = all("\t" not in line and re.search(r"[,;](O|[BI]-)", line) for line in file.head)
    return is_quoted or has_other


def _has_header(file: DataFile) -> bool:
    """A column file's first word may well be `Text` or `Label`, but then a tag stands beside it."""
    if file.fields.number("text") is not None:
        return True
    head = list(islice(table_cells(file.path, file.encoding, file.fields), HEADER_SEARCH))
    index = find_header(head, file.fields)
    if index is None:
        return False
    cells = [cell.strip() for cell in head[index][1]]
    found = file.fields.find(tuple(cells))
    return (len(found) > 1 or "text" in found) and not any(map(is_tag, cells))


TAGS = Format("columns of words and tags", _recognizes, partial(_rows, polarities=False))
POLARITIES = Format("columns of words and tags or polarities", _recognizes, partial(_rows, polarities=True))
