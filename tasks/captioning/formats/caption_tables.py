"""Tables of images and captions. One without a header has an image's name and then its captions."""

from collections.abc import Iterator
from itertools import chain, islice

from toolkit.data.formats.format import DataFile, Format
from toolkit.data.formats.tables import HEADER_SEARCH, find_header, table_cells, table_rows
from toolkit.data.rows import Row

from .captions import is_image_name


def _rows(file: DataFile) -> Iterator[Row]:
    cells = table_cells(file.path, file.encoding, file.fields)
    head = list(islice(cells, HEADER_SEARCH))
    first = next((row for _, row in head if any(row)), [""])
    if find_header(head, file.fields) is None and not file.fields.chosen and is_image_name(first[0]):
        names = ["number" if cell.strip().isdecimal() else f"caption_{n}" for n, cell in enumerate(first[1:])]
        head = [(0, ["image", *names]), *head]
    return table_rows(file.path, chain(head, cells), file.fields, file.labelled)


FORMAT = Format("tables of captions", lambda file: file.container in ("table", "text"), _rows)
