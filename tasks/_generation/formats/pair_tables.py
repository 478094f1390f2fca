"""Tables of pairs, whose columns may be named after languages or not at all."""

from collections.abc import Iterator
from itertools import chain, islice

from toolkit.console import log
from toolkit.data.formats.format import DataFile, Format
from toolkit.data.formats.tables import HEADER_SEARCH, find_header, table_cells, table_rows
from toolkit.data.languages import is_language, language_names
from toolkit.data.rows import Row


def _rows(file: DataFile) -> Iterator[Row]:
    fields = file.fields
    cells = table_cells(file.path, file.encoding, fields)
    head = list(islice(cells, HEADER_SEARCH))
    filled = [(index, row) for index, (_, row) in enumerate(head) if sum(bool(cell.strip()) for cell in row) > 1]
    if filled and find_header(head, fields) is None and not fields.chosen:
        index, first = filled[0]
        if _is_header(first, [row for _, row in filled[1:]]):
            head = head[index:]
        elif len(first) == 2 or first[2].startswith("CC-BY"):  # Tatoeba's third column credits the authors
            _require_columns(file, [row for _, row in head if any(map(str.strip, row))])
            if len(first) == 2:
                log.warning(
                    f"{file.path} has no known header, so its first row is a pair too. If it isn't, use --columns."
                )
            head = [(0, ["source", "target", "attribution"][: len(first)]), *head]
    return table_rows(file.path, chain(head, cells), fields, file.labelled)


def _is_header(first: list[str], rows: list[list[str]]) -> bool:
    """In a list of words, `my` and `mon` only look like the codes of languages. Above sentences, they are such."""
    has_sentences = any(" " in cell.strip() for row in rows for cell in row)
    return sum(map(is_language, first)) > 1 or (has_sentences and len(language_names(first)) > 1)


def _require_columns(file: DataFile, rows: list[list[str]]) -> None:
    """Plain sentences have commas too, but with a space after them, and not just one in every line."""
    is_prose = not any("\t" in line for line in file.head) and any(", " in line for line in file.head[:1])
    if file.container == "text" and (is_prose or 4 * sum(len(row) == 1 for row in rows) > len(rows)):
        raise file.refusal("is plain text", "It needs its aligned file beside it: SOURCE_FILE TARGET_FILE.")


FORMAT = Format("tables of pairs", lambda file: file.container in ("table", "text"), _rows)
