"""Plain text files whose lines belong together: a source, and one or more files of references."""

import re
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path

from toolkit.data.files import lines
from toolkit.data.formats.format import DataFile, Format
from toolkit.data.rows import Row
from toolkit.errors import Skipped, UserError

from .sides import file_pairs

# What IWSLT's training files say about each talk, on lines of their own.
_ABOUT_TALK = re.compile(
    r"\s*(<(url|keywords|speaker|talkid|title|description|reviewer|translator)[ >].*</\2>|<doc .*>|</doc>)\s*"
)


def _is_plain(file: DataFile) -> bool:
    if file.container != "text":
        return False
    head = file.head[:20]
    return 2 * sum("\t" in line.strip() for line in head) <= len(head)


def _plain_files(file: DataFile) -> list[Path]:
    return [path for path in file.beside if _is_plain(file.other(path))]


def _recognizes(file: DataFile) -> bool:
    """A `.txt` file on its own may still be a table with commas."""
    return _is_plain(file) and (len(_plain_files(file)) > 1 or (file.suffix != "txt" and not file.fields.chosen))


def _companions(file: DataFile) -> list[Path]:
    return [path for path in _plain_files(file) if path != file.path]


def _rows(file: DataFile) -> Iterator[Row]:
    paths = _plain_files(file)
    if len(paths) < 2:
        raise UserError(f"{file.path} is plain text, so it needs its aligned file beside it: SOURCE_FILE TARGET_FILE.")
    for source, targets in file_pairs(file, paths):
        yield from _aligned_rows(file.other(source), targets)


def _aligned_rows(source: DataFile, targets: list[Path]) -> Iterator[Row]:
    paths = [source.path, *targets]
    encoding = source.encoding
    # Checked before any pair is given, because after one missing line every later pair is wrong.
    counts = [max((number for number, line in lines(path, encoding) if line.strip()), default=0) for path in paths]
    totals = [sum(1 for _ in lines(path, encoding)) for path in paths]
    if min(totals) < max(counts):
        sizes = ", ".join(f"{path} has {total:,} lines" for path, total in zip(paths, totals, strict=True))
        raise UserError(f"Aligned files must be equally long, but {sizes}. Find the line that is missing or split.")
    together = zip_longest(*(lines(path, encoding) for path in paths), fillvalue=(0, ""))
    for (number, text), *others in islice(together, max(counts)):
        references = [line for _, line in others]
        row = source.row({"source": text, "target": references}, f"line {number}")
        if _ABOUT_TALK.fullmatch(text) and _ABOUT_TALK.fullmatch(references[0]):
            row.error = Skipped("a line of markup")
        yield row


FORMAT = Format("aligned files", _recognizes, _rows, _companions)
