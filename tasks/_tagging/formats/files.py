"""Which kind of tagged file this is, told by its content."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from toolkit.data.files import lines, suffix
from toolkit.data.formats.containers import container, container_rows
from toolkit.data.formats.tables import HEADER_SEARCH, find_header, table_cells, table_rows
from toolkit.data.rows import Fields, Row

from ..schemes import is_outside, is_prefixed
from .columns import column_rows, gather_words, split_columns


def tagged_rows(path: Path, encoding: str, fields: Fields, labelled: bool = True) -> Iterator[Row]:
    kind = container(path, encoding)
    if kind not in ("table", "text"):
        return container_rows(path, encoding, fields)
    is_text = kind == "text" or suffix(path) == "tsv"
    if not is_text or _has_header(path, encoding, fields):
        cells = table_cells(path, encoding, fields)
        head = list(islice(cells, HEADER_SEARCH))
        cells = chain(head, cells)
        if find_header(head, fields) is not None or (not labelled and not fields.number("tokens")):
            return _table_rows(table_rows(path, cells, fields, keep_blank=True), fields)
        if not is_text:
            return column_rows(path, cells, fields)
    cells = split_columns(lines(path, encoding, newline=""))
    head = list(islice(cells, 1))
    is_header = head and {"tokens", "tags"} <= fields.find(tuple(head[0][1])).keys() and not fields.chosen
    return column_rows(path, cells if is_header else chain(head, cells), fields)


def _has_header(path: Path, encoding: str, fields: Fields) -> bool:
    """A column file's first word may well be `Text` or `Label`, but then a tag stands beside it."""
    if fields.number("text") is not None:
        return True
    head = list(islice(table_cells(path, encoding, fields), HEADER_SEARCH))
    index = find_header(head, fields)
    if index is None:
        return False
    cells = [cell.strip() for cell in head[index][1]]
    found = fields.find(tuple(cells))
    return (len(found) > 1 or "text" in found) and not any(is_outside(cell) or is_prefixed(cell) for cell in cells)


def _table_rows(rows: Iterator[Row], fields: Fields) -> Iterator[Row]:
    """A table has a word on each row, or a whole record, with lists in its cells."""
    head = list(islice(rows, 20))
    named = [fields.rename(row.values) for row in head if row.values]
    words = [str(values["tokens"]).strip() for values in named if values.get("tokens")]
    if words and not all(word.startswith("[") and word.endswith("]") for word in words):
        return gather_words(chain(head, rows), fields)
    return (row for row in chain(head, rows) if row.values or row.error)
