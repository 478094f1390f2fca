"""The formats that labelled texts come in, beside tables with a header and JSON."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from statistics import fmean

from toolkit.config.groups import ReadOptions
from toolkit.console import log
from toolkit.errors import BadRecord, UserError
from toolkit.io.documents import walk
from toolkit.io.files import read_text, suffix
from toolkit.io.formats import wrappers
from toolkit.io.formats.format import DataFile, Format
from toolkit.io.formats.tables import HEADER_SEARCH, Cells, find_header, table_cells, table_rows
from toolkit.io.parser import Choice, FileParser
from toolkit.io.rows import Fields, Record, Row
from toolkit.io.sources import Source, is_data

from . import cells

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")
# A number, or a code that no sentence begins with, such as `DESC:manner`.
_LEADING_LABEL = re.compile(r"(-?\d{1,4}|\w+[:_]\w+) +(\S.*)", re.DOTALL)
_NUMBERS = re.compile(r"\d{1,5}(,\d{1,5})*")
_HEAD_ROWS = 2000
_LONGEST_LABEL = 80
_LABEL_NAMES = "labels.txt"


# Lines that begin with their labels.


def _has_fasttext_labels(file: DataFile) -> bool:
    return 2 * sum(bool(_FASTTEXT_LABEL.search(line)) for line in file.head) > len(file.head)


def _fasttext_record(line: str) -> Record:
    return {"text": _FASTTEXT_LABEL.sub("", line).strip(), "label": _FASTTEXT_LABEL.findall(line)}


def _has_leading_labels(file: DataFile) -> bool:
    if not file.labelled or file.container != "text" or file.fields.chosen or not file.head:
        return False
    found = [_LEADING_LABEL.fullmatch(line.strip()) for line in file.head]
    labels = [match[1] for match in found if match]
    return len(labels) >= 0.95 * len(found) and _recur(labels)


def _leading_record(line: str) -> Record:
    if not (match := _LEADING_LABEL.fullmatch(line)):
        raise BadRecord("must be a label, a space and the text, as the other lines are.")
    return {"text": match[2], "label": match[1]}


def _recur(labels: list[str]) -> bool:
    return 0 < len(set(labels) - {""}) <= len(labels) / 2 and max(map(len, labels)) <= _LONGEST_LABEL


# Tables, which may lack a header.


def _table_rows(file: DataFile) -> Iterator[Row]:
    numbered = table_cells(file.path, file.encoding, file.fields)
    head = list(islice(numbered, _HEAD_ROWS))
    filled = [(line, row) for line, row in head if any(map(str.strip, row))]
    if file.fields.chosen or not filled or _has_known_header(head, file.fields):
        return table_rows(file.path, chain(head, numbered), file.fields, file.labelled)

    columns = _text_and_labels([row for _, row in filled])
    if columns is None and not file.labelled:
        return table_rows(file.path, chain(head, numbered), file.fields, file.labelled)
    if columns is None:
        raise file.refusal(
            "has no header that names a text and a label, and no one column plainly holds the labels",
            "Say which is which with --columns text=NAME,label=NAME, or count from 1: --columns text=2,label=1.",
        )
    text, label = columns
    (first_line, first), *others = filled
    if " " not in first[text].strip() and all(row[label : label + 1] != [first[label]] for _, row in others):
        log.info(f"{file.path}: {first[text]!r} is read as the text, and {first[label]!r} as its label.")
        head = [(line, row) for line, row in head if line != first_line]
    return _numbered_rows(file, chain(head, numbered), text, label, len(first))


def _has_known_header(head: list[Cells], fields: Fields) -> bool:
    """A first row whose label is `question` is no header, and others have that label too."""
    index = find_header(head[:HEADER_SEARCH], fields)
    if index is None:
        return False
    header = head[index][1]
    if len(fields.find(tuple(header))) > 1:
        return True
    places = [header.index(name) for name in fields.find(tuple(header)).values()]
    return not any(row[place : place + 1] == [header[place]] for place in places for _, row in head[index + 1 :])


def _text_and_labels(rows: list[list[str]]) -> tuple[int, int] | None:
    """The longest column, and the only other whose short values recur."""
    width = Counter(map(len, rows)).most_common(1)[0][0]
    if width < 2 or len(rows[0]) != width:
        return None
    columns = [
        [cell.strip() for cell in column] for column in zip(*(row for row in rows if len(row) == width), strict=True)
    ]
    text = max(range(width), key=lambda index: fmean(map(len, set(columns[index]))))
    labels = [index for index in range(width) if index != text and _recur(columns[index])]
    return (text, labels[0]) if len(labels) == 1 else None


def _numbered_rows(file: DataFile, rows: Iterator[Cells], text: int, label: int, width: int) -> Iterator[Row]:
    """Numbers with commas are several labels. A labels.txt beside the file names them, from 0."""
    names = [line.strip() for own in _label_names(file) for line in read_text(own, file.encoding).splitlines()]
    for line, row in rows:
        if not any(map(str.strip, row)):
            continue
        if len(row) != width:
            problem = f"has {len(row)} cells, not {width}. Put a cell that holds the separator in quotes."
            yield file.bad_row(problem, f"line {line}")
            continue
        given = row[label].strip()
        labels = given.split(",") if _NUMBERS.fullmatch(given) else []
        if names and any(int(number) >= len(names) for number in labels):
            yield file.bad_row(
                f"has the label {given}, and {_LABEL_NAMES} names 0 to {len(names) - 1}.", f"line {line}"
            )
            continue
        named = [names[int(number)] for number in labels] if names else labels
        others = {f"column {place + 1}": cell for place, cell in enumerate(row) if place not in (text, label)}
        yield file.row(others | {"text": row[text], "label": named or given}, f"line {line}")


def _label_names(file: DataFile) -> list[Path]:
    names = file.path.with_name(_LABEL_NAMES)
    return [names] if names.is_file() and names != file.path else []


# A folder for each class.


def _document_rows(label: str, file: DataFile) -> Iterator[Row]:
    try:
        yield file.row(
            {"file": file.path.name, "text": read_text(file.path, file.encoding), "label": label}, "its text"
        )
    except UserError as error:
        yield file.bad_row(str(error), "its text")


class ClassificationParser(FileParser):
    formats = (
        Format("fastText's lines", _has_fasttext_labels, lambda file: file.line_rows(_fasttext_record)),
        Format("a label and a text on each line", _has_leading_labels, lambda file: file.line_rows(_leading_record)),
        Format("tables", lambda file: file.container in ("table", "text"), _table_rows, _label_names),
    )
    shapes = (cells.ANNOTATED, wrappers.shape)
    label_shapes = (cells.marked_columns,)

    def holds_records(self, file: DataFile) -> bool:
        return _has_fasttext_labels(file)

    def choose(self, source: Source, options: ReadOptions, fields: Fields, labelled: bool) -> Choice:
        classes = self._class_folders(source.paths, options, fields) if labelled else {}
        if not classes:
            return super().choose(source, options, fields, labelled)
        files = []
        for label, paths in classes.items():
            form = Format("a folder for each class", lambda _: True, partial(_document_rows, label))
            files += [(DataFile(path, options.encoding, fields), form) for path in paths]
        return Choice(files, set())

    def _class_folders(self, paths: list[Path], options: ReadOptions, fields: Fields) -> dict[str, list[Path]]:
        """Each class's documents: from several folders, or from one that holds only such folders."""
        if len(paths) == 1 and paths[0].is_dir() and not any(map(is_data, paths[0].iterdir())):
            paths = [path for path in sorted(paths[0].glob("[!._]*")) if path.is_dir()]
        if len(paths) < 2 or not all(map(Path.is_dir, paths)):
            return {}
        classes: dict[str, list[Path]] = {}
        for folder in paths:
            documents = [path for path in walk(folder) if is_data(path) or suffix(path) == "md"]
            classes.setdefault(folder.resolve().name, []).extend(documents)
        firsts = [DataFile(own[0], options.encoding, fields) for own in classes.values() if own]
        are_documents = all(file.container == "text" and not _has_fasttext_labels(file) for file in firsts)
        return classes if are_documents and len(firsts) > 1 else {}
