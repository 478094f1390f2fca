"""Text with its spans listed apart from it."""

import codecs
import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path

from toolkit.errors import UserError, shorten
from toolkit.io.files import read_text
from toolkit.io.formats.format import DataFile, Format
from toolkit.io.rows import Record, Row

# brat's standoff files: the spans of `doc.txt` lie in `doc.ann`.


_SUFFIXES = (".ann", ".a1")
_PLACE = r"[0-9]{1,12} [0-9]{1,12}"
_SPAN = re.compile(rf"T\S*\s+(\S+) ({_PLACE}(?:;{_PLACE})*)(?:\s(.*))?", re.DOTALL)
# Relations, events, attributes, normalizations, equivalences and notes.
_OTHER = re.compile(r"([REAMN]\d\S*|\*|#\S*)\s")
_DISCONTINUOUS = "discontinuous spans, each read as one span from its first part to its last"


def _pair(file: DataFile) -> tuple[Path, Path]:
    """The annotations and the text, of which `file` is either."""
    if file.path.suffix.lower() in _SUFFIXES:
        return file.path, file.path.with_suffix(".txt")
    return file.path.with_suffix(".ann"), file.path


def _is_brat(file: DataFile) -> bool:
    ending = file.path.suffix.lower()
    return ending in _SUFFIXES or (ending == ".txt" and file.labelled and _pair(file)[0].is_file())


def _companions(file: DataFile) -> list[Path]:
    return [path for path in _pair(file) if path != file.path]


def _brat_rows(file: DataFile) -> Iterator[Row]:
    annotations, text_file = _pair(file)
    if not text_file.is_file():
        raise UserError(f"{annotations} holds brat's spans, and their text is missing. Put {text_file.name} beside it.")
    file = file.other(annotations)
    text = read_text(text_file, file.encoding)
    spans: list[Record] = []
    notes = set()
    for number, line in file.lines():
        if match := _SPAN.fullmatch(line.rstrip("\t")):
            parts = sorted([int(offset) for offset in part.split()] for part in match[2].split(";"))
            # brat also cuts a span at each line break, which leaves nothing but whitespace out.
            if any(text[earlier[1] : later[0]].strip() for earlier, later in pairwise(parts)):
                notes.add(_DISCONTINUOUS)
            start = parts[0][0]
            end = max(end for _, end in parts)
            # Converters write a span's line breaks out, so that its quote goes on in the lines below.
            is_cut = "\n" in text[start:end] and text[start:end].splitlines()[0] == match[3]
            quote = match[3] if len(parts) == 1 and not is_cut else None
            spans.append({"start": start, "end": end, "label": match[1], "text": quote or None})
        elif line.strip() and not _OTHER.match(line) and not (spans and line in _lines_of(spans[-1], text)):
            problem = f"expected T1, a tab, and a label with its start and end, not {shorten(line)}. Mend that line."
            yield file.bad_row(problem, f"line {number}")
            return
    if _counts_byte_order_mark(text_file, text, spans):
        spans = [span | {"start": max(span["start"] - 1, 0), "end": span["end"] - 1} for span in spans]
    row = file.row({"doc_id": annotations.stem, "text": text, "spans": spans}, "the document")
    row.notes = sorted(notes)
    yield row


def _lines_of(span: Record, text: str) -> list[str]:
    return text[span["start"] : span["end"]].splitlines()


def _counts_byte_order_mark(path: Path, text: str, spans: list[Record]) -> bool:
    """To brat it is a character of the text."""
    with path.open("rb") as file:
        has_mark = file.read(3) == codecs.BOM_UTF8
    first = min((span for span in spans if span["text"]), key=lambda span: span["start"], default=None)
    return has_mark and first is not None and text[first["start"] : first["end"]] != first["text"]


BRAT = Format("brat", _is_brat, _brat_rows, _companions)


# PubTator: `ID|t|title` and `ID|a|abstract`, then a row of tabs for each mention.


_PASSAGE = re.compile(r"[^|\s]+\|([a-z_]+)\|(.*)", re.DOTALL)
_MENTION = re.compile(r"[^|\s]+\t([0-9]+)\t([0-9]+)\t([^\t]*)\t([^\t]*)")
_RELATION = re.compile(r"[^|\s]+\t[A-Za-z][^\t]*\t")
_ID = re.compile(r"[|\t]")


def _is_pubtator(file: DataFile) -> bool:
    match = _PASSAGE.match(file.head[0]) if file.head else None
    return match is not None and match[1] == "t"


def _pubtator_rows(file: DataFile) -> Iterator[Row]:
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


PUBTATOR = Format("PubTator", _is_pubtator, _pubtator_rows)
