"""The three columns of ATEPC's files: a word, `B-ASP`, `I-ASP` or `O`, and a polarity."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from toolkit.data.formats.format import DataFile, Format
from toolkit.data.rows import Record, Row
from toolkit.text.words import join_words

from ..._tagging.formats.span_table import merged
from ..._tagging.schemes import spans_from_tags
from .polarities import polarity

_TAGS = ("O", "B-ASP", "I-ASP")


def _fits(cells: list[str]) -> bool:
    return len(cells) == 3 and cells[1] in _TAGS and cells[2] not in _TAGS


def _recognizes(file: DataFile) -> bool:
    rows = [line.split() for line in file.head]
    return sum(map(_fits, rows)) > 0.9 * len(rows) and any("B-ASP" in cells for cells in rows)


def _sentence_rows(file: DataFile) -> Iterator[Row]:
    # What stands for no polarity differs: -1, -100 or -999.
    outside = Counter(cells[2] for cells in map(str.split, file.head) if _fits(cells) and cells[1] == "O")
    unset = max(outside, key=outside.__getitem__, default="-999")
    for is_filled, group in groupby(file.lines(), lambda numbered: bool(numbered[1].strip())):
        if is_filled:
            rows = {number: line.split() for number, line in group}
            if bad := next((number for number, cells in rows.items() if not _fits(cells)), None):
                yield file.bad_row("expected a word, O, B-ASP or I-ASP, and a polarity. Mend it.", f"line {bad}")
            else:
                yield file.row(_sentence(list(rows.values()), unset), f"line {min(rows)}")


def _sentence(rows: list[list[str]], unset: str) -> Record:
    words, tags, labels = zip(*rows, strict=True)
    text, places = join_words(words)
    spans = [
        [places[first][0], places[stop - 1][1], polarity(labels[first])]
        for first, stop, _ in spans_from_tags(tags, join_bare=True)
        if labels[first] != unset
    ]
    return {"text": text, "spans": spans, "tokens": places}


FORMAT = Format("ATEPC's columns", _recognizes, lambda file: merged(_sentence_rows(file)))
