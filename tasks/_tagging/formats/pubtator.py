"""PubTator: `ID|t|title` and `ID|a|abstract`, then a row of tabs for each mention."""

import re
from collections.abc import Iterator
from itertools import groupby

from toolkit.data.formats.format import DataFile, Format
from toolkit.data.rows import Record, Row
from toolkit.errors import shorten

_PASSAGE = re.compile(r"[^|\s]+\|([a-z_]+)\|(.*)", re.DOTALL)
_MENTION = re.compile(r"[^|\s]+\t([0-9]+)\t([0-9]+)\t([^\t]*)\t([^\t]*)")
_RELATION = re.compile(r"[^|\s]+\t[A-Za-z][^\t]*\t")
_ID = re.compile(r"[|\t]")


def _recognizes(file: DataFile) -> bool:
    match = _PASSAGE.match(file.head[0]) if file.head else None
    return match is not None and match[1] == "t"


def _rows(file: DataFile) -> Iterator[Row]:
    filled = ((number, line) for number, line in file.lines() if line.strip())
    for name, lines in groupby(filled, lambda numbered: _ID.split(numbered[1], maxsplit=1)[0]):
        yield _document(file, name, list(lines))


def _document(file: DataFile, name: str, lines: list[tuple[int, str]]) -> Row:
    passages: list[str] = []
    spans: list[Record] = []
    for number, line in lines:
        if match := _PASSAGE.match(line):
            if match[1] == "t" and passages:  # the NCBI corpus holds a document twice
                passages = []
            passages.append(match[2])
        elif passages and (match := _MENTION.match(line)):
            spans.append({"start": match[1], "end": match[2], "text": match[3], "label": match[4]})
        elif not (passages and _RELATION.match(line)):
            problem = f"expected ID|t|title, or after it ID, start, end, text and label, not {shorten(line)}. Mend it."
            return file.bad_row(problem, f"line {number}")
    # Offsets count one character between the title and the abstract.
    text = " ".join(passages).rstrip()
    return file.row({"doc_id": name, "text": text, "spans": spans}, f"line {lines[0][0]}")


FORMAT = Format("PubTator", _recognizes, _rows)
