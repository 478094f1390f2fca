"""Files with one word on each row, as text or as a table, gathered into sentences."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path

from toolkit.data.formats.json_files import parse_json_lines
from toolkit.data.formats.tables import Cells
from toolkit.data.rows import Fields, Record, Row
from toolkit.errors import BadRecord, UserError

from ..schemes import is_outside, is_prefixed

_SAMPLE = 3000
_RAW_TEXT = re.compile(r"#\s*text\s*=\s?(.*)")
_SETTING = re.compile(r"#\s*[\w. -]+\s=(\s|$)")
_SPACES = re.compile(" +")


@dataclass(frozen=True)
class Layout:
    """Which column holds what. `tag` is None in a file of words alone."""

    width: int
    word: int
    tag: int | None
    prefixed: bool


def _is_tag(cell: str) -> bool:
    return is_outside(cell) or is_prefixed(cell)


def split_columns(numbered: Iterable[tuple[int, str]]) -> Iterator[Cells]:
    """Lines as cells. A tab separates where a line has one, and otherwise spaces do. A comment stays one cell."""
    for number, line in numbered:
        if "\t" in line:
            cells = [cell.strip(" ") for cell in line.rstrip("\t ").split("\t")]
        else:
            cells = _SPACES.split(line.strip(" "))
        is_comment = _SETTING.match(line) or (cells[0] == "#" and len(cells) > 1 and "\t" not in line)
        yield number, [line] if is_comment and (_SETTING.match(line) or not _is_tag(cells[-1])) else cells


def _is_comment(cells: list[str]) -> bool:
    return len(cells) == 1 and cells[0].startswith("#") and (" " in cells[0] or len(cells[0]) == 1)


def find_layout(rows: list[list[str]], fields: Fields, path: Path) -> Layout:
    width = Counter(len(cells) for cells in rows).most_common(1)[0][0]
    columns = list(zip(*(cells for cells in rows if len(cells) == width), strict=True))
    counting = [int(cell) if cell.isdecimal() and len(cell) < 9 else -9 for cell in columns[0]]
    numbered = width > 2 and sum(b in (a + 1, 0, 1) for a, b in pairwise([0, *counting])) >= 0.9 * len(counting)
    word, tag = fields.number("tokens"), fields.number("tags")
    word = int(numbered) if word is None else word
    if tag is None and width > 1:
        tagged = [i for i, cells in enumerate(columns) if i != word and sum(map(_is_tag, cells)) >= 0.6 * len(cells)]
        # CoNLL-2003 puts chunks before the entities. Files with numbered words put nested entities after them.
        tag = tagged[0 if numbered else -1] if tagged else width - 1
        word = 1 if tag == word else word
    if max(word, tag or 0) >= width:
        raise UserError(f"{path} has {width} columns, and --columns asks for column {max(word, tag or 0) + 1}.")
    tags = [cell for cell in columns[tag] if not is_outside(cell)] if tag is not None else []
    return Layout(width, word, tag, 2 * sum(len(cell) > 2 and is_prefixed(cell) for cell in tags) > len(tags))


def column_rows(path: Path, cells: Iterable[Cells], fields: Fields) -> Iterator[Row]:
    """Sentences from rows without a header. An empty row ends a sentence."""
    cells = iter(cells)
    head = list(islice(cells, _SAMPLE))
    sample = [row for _, row in head if any(map(str.strip, row)) and not _is_comment(row) and row[0] != "-DOCSTART-"]
    if not sample:
        return
    layout = find_layout(sample, fields, path)
    sentence: Row | None = None
    raw: Record = {}
    for number, row in chain(head, cells, [(0, [])]):
        if not any(map(str.strip, row)) or row[0] == "-DOCSTART-":
            if sentence:
                yield sentence
            sentence, raw = None, {}
        elif _is_comment(row) and (row[0] != "#" or not sentence) and (layout.width > 1 or row[0] != "#"):
            if match := _RAW_TEXT.match(row[0]):
                raw["raw_text"] = match.group(1)
            elif row[0].startswith("# keys = {"):  # written by `convert --to conll`
                raw |= next(parse_json_lines([(number, row[0].partition("=")[2])], path)).values
        else:
            if sentence is None:
                tags: Record = {} if layout.tag is None else {"tags": [], "prefixed": layout.prefixed}
                sentence = Row({**raw, "tokens": [], **tags}, path, f"line {number}")
            _add_word(sentence, number, row, layout)


def _add_word(sentence: Row, number: int, cells: list[str], layout: Layout) -> None:
    if sentence.error:
        return
    # Empty cells at the end of a row are often not saved.
    needed = max(layout.word, layout.tag or 0) + 1
    if not needed <= len(cells) <= layout.width:
        problem = (
            f"the row has {len(cells)} column(s), and the others have {layout.width}. Each needs a word and a tag."
        )
    elif layout.tag is not None and not (_is_tag(tag := cells[layout.tag].strip()) or (tag and not layout.prefixed)):
        problem = f"the tag {tag!r} is neither O nor like B-LOC. Mend it, or choose the column with --columns tag=N."
    else:
        sentence.values["tokens"].append(cells[layout.word])
        if layout.tag is not None:
            sentence.values["tags"].append(cells[layout.tag])
        return
    sentence.where, sentence.error = f"line {number}", BadRecord(problem)


def gather_words(rows: Iterable[Row], fields: Fields) -> Iterator[Row]:
    """Sentences from a table with named columns. A new id ends a sentence, and so does an empty row without ids."""
    sentence: Row | None = None
    current, has_ids = None, False
    for row in rows:
        values = fields.rename(row.values)
        has_ids = has_ids or "sentence_id" in values or "text" in values
        key = str(values.get("sentence_id", values.get("text", ""))).strip()
        word = values.get("tokens", "")
        is_break = not row.error and (not row.values or word == "-DOCSTART-")
        if sentence and ((is_break and not has_ids) or (key and key != current)):
            yield sentence
            sentence = None
        current = key or current
        if is_break:
            continue
        names = {name: fields.chosen.get(name, name) for name in ("tokens", "tags")}
        if sentence is None:
            sentence = Row({key: [] for name, key in names.items() if name in values}, row.path, row.where)
        if not sentence.error and (row.error or not str(values.get("tags", "O")).strip()):
            sentence.where, sentence.error = (
                row.where,
                row.error or BadRecord(f"{word!r} has no tag. Write O for none."),
            )
        for name, key in names.items():
            if name in values:
                sentence.values.setdefault(key, []).append(values[name])
    if sentence:
        yield sentence
