"""Files with one word on each row: a table if there is a header, and otherwise columns, as CoNLL has them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, dropwhile, islice

from toolkit.errors import BadRecord
from toolkit.io.formats.format import DataFile, Format
from toolkit.io.formats.json_files import parse_json_lines
from toolkit.io.formats.tables import HEADER_SEARCH, Cells, find_header, table_cells, table_rows
from toolkit.io.rows import Record, Row
from toolkit.text.words import has_unspaced_script

from .layout import Layout, find_layout
from .tags import Tags, is_named, is_suffixed, is_tag

_SAMPLE = 3000
_SETTING = re.compile(r"#\s?([\w.-][\w.: -]{0,60})\s=(?:\s(.*))?", re.DOTALL)
_SPACES = re.compile(" +")
_DOCUMENT_MARKS = ("# newdoc", "###MEDLINE:")
_LABEL_STUDIO = " -X- _ "
_LANGUAGE = re.compile(r"[a-z]{2,3}(-[a-z]+)*:|simple:")


def split_columns(numbered: Iterable[tuple[int, str]]) -> Iterator[Cells]:
    """Lines as cells. A tab separates where a line has one, and otherwise spaces do."""
    for number, line in numbered:
        if _SETTING.fullmatch(line) and "\t" not in line.partition("=")[0]:
            yield number, [line]
        elif "\t" in line:
            yield number, [cell.strip(" ") for cell in line.rstrip("\t ").split("\t")]
        elif _LABEL_STUDIO in line and not line.startswith("-DOCSTART-"):
            word, _, tag = line.rstrip(" ").partition(_LABEL_STUDIO)
            yield number, [word, "-X-", "_", tag]
        else:
            yield number, _SPACES.split(line.strip(" "))


def _is_blank(cells: list[str]) -> bool:
    return not any(map(str.strip, cells))


def _setting(cells: list[str]) -> tuple[str, str]:
    """The name and the value of a comment such as `# text = Hi`, or two empty strings."""
    match = _SETTING.fullmatch(cells[0]) if len(cells) == 1 else None
    return (match[1].strip(), match[2] or "") if match else ("", "")


def _starts_document(cells: list[str]) -> bool:
    return bool(cells) and (cells[0] == "-DOCSTART-" or " ".join(cells).startswith(_DOCUMENT_MARKS))


def _may_be_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not any(is_tag(cell) or is_suffixed(cell) for cell in cells[1:])


def column_rows(file: DataFile, cells: Iterable[Cells], polarities: bool) -> Iterator[Row]:
    """Sentences. An empty row ends one."""
    cells = iter(cells)
    head = list(islice(cells, _SAMPLE))
    filled = [row for _, row in head if not _is_blank(row)]
    sample = [row for row in filled if not _starts_document(row) and not _may_be_comment(row)]
    sample = sample or [row for row in filled if len(row) > 1 and row[0] != "#" and not _starts_document(row)]
    sample = sample or [row for row in filled if len(row) > 1 and is_tag(row[-1]) and _setting(filled[0])[0]]
    if not sample:
        return
    name, value = _setting(filled[0])
    declared_levels = int(value) if name == "levels" and re.fullmatch("[0-9]{1,6}", value) else 0
    layout = find_layout(file, sample, declared_levels, polarities)
    if any(_is_blank(row) for _, row in dropwhile(lambda numbered: _is_blank(numbered[1]), head[:-1])):
        layout = replace(layout, sentence=None)  # it may as well name documents
    words = [row[layout.word] for row in sample if len(row) > layout.word]
    reader = _Sentences(file, layout, _shared_prefix(words), _has_positions(words))
    reader.marks_documents = any(map(_starts_document, filled))
    yield from reader.read(chain(head, cells))


def _shared_prefix(words: list[str]) -> str:
    """WikiANN writes its language before every word: `en:Oslo`."""
    match = _LANGUAGE.match(words[0]) if len(set(words)) > 1 else None
    return match[0] if match and all(word.startswith(match[0]) for word in words) else ""


def _has_positions(words: list[str]) -> bool:
    """The Weibo corpus writes after every character its place in its word: `科0`, `技1`."""
    return all(word[1:].isdecimal() for word in words) and has_unspaced_script("".join(words))


@dataclass
class _Sentences:
    """Gathers rows into sentences, with what the comments above each say of it."""

    file: DataFile
    layout: Layout
    prefix: str
    has_positions: bool
    marks_documents: bool = False
    document: int = 1
    document_is_empty: bool = True
    comments: Record = field(default_factory=dict)
    rows: list[Cells] = field(default_factory=list)

    def read(self, cells: Iterable[Cells]) -> Iterator[Row]:
        for number, row in cells:
            if _is_blank(row):
                yield from self._finish()
            elif _starts_document(row) and not (row[0] == "-DOCSTART-" and "raw_text" in self.comments):
                yield from self._finish()
                self.document += not self.document_is_empty
                self.marks_documents = True
                self.document_is_empty = True
            elif self._is_comment(row):
                self._note(number, row)
            else:
                if self._starts_sentence(row):
                    yield from self._finish()
                self.rows.append((number, row))
        yield from self._finish()

    def _starts_sentence(self, cells: list[str]) -> bool:
        index = self.layout.sentence
        return index is not None and bool(self.rows) and cells[index : index + 1] != self.rows[-1][1][index : index + 1]

    def _is_comment(self, cells: list[str]) -> bool:
        """`#` and `#Oslo` are words too, but then they have their tags."""
        if not cells[0].startswith("#"):
            return False
        if self.layout.is_numbered or _setting(cells)[0]:
            return True
        if not self.layout.levels:
            return cells[0] == "#" and len(cells) > self.layout.width
        is_alone = len(cells) == 1 and len(cells[0]) > 1 and " " not in cells[0]
        return not self.rows and not is_alone and self._problem(cells) is not None

    def _note(self, number: int, cells: list[str]) -> None:
        name, value = _setting(cells)
        if name == "text":
            self.comments["raw_text"] = value
        elif name == "keys" and value.startswith("{"):  # written by `convert --to conll`
            self.comments |= next(parse_json_lines([(number, value)], self.file.path)).values

    def _finish(self) -> Iterator[Row]:
        if self.rows:
            yield self._sentence()
            self.document_is_empty = False
        self.rows = []
        self.comments = {}

    def _sentence(self) -> Row:
        rows = [(number, self._with_whole_label(cells)) for number, cells in self.rows]
        for number, cells in rows:
            if problem := self._problem(cells):
                return Row({}, self.file.path, f"line {number}", BadRecord(problem))
        words = [self._word(cells) for _, cells in rows]
        values = self._document() | self.comments | {"tokens": words}
        if "" in words and all(len(word) <= 1 for word in words):  # a row for each character, and for each space
            values.setdefault("raw_text", "".join(word or " " for word in words))
        if self.layout.levels:
            values["tags"] = Tags(self._levels([cells for _, cells in rows]), self.layout.levels[0].has_scheme)
        return self.file.row(values, f"line {rows[0][0]}")

    def _document(self) -> Record:
        if self.marks_documents:
            return {"doc_id": f"{self.file.path.name}#{self.document}"}
        return {"doc_id": self.file.path.name} if len(self.file.beside) > 1 else {}

    def _word(self, cells: list[str]) -> str:
        word = cells[self.layout.word].removeprefix(self.prefix)
        return word[:1] if self.has_positions and word[1:].isdecimal() else word

    def _levels(self, rows: list[list[str]]) -> list[list[str]]:
        """A row may leave out the deeper levels, or go deeper than the rows that the layout was found from."""
        levels = [
            [level.tag(cells[level.index]) or "O" if level.index < len(cells) else "O" for cells in rows]
            for level in self.layout.levels
        ]
        for index in range(self.layout.width, max(map(len, rows))):
            levels.append([cells[index] if index < len(cells) else "O" for cells in rows])
        return levels

    def _with_whole_label(self, cells: list[str]) -> list[str]:
        """Where spaces separate the columns, `B-Full name` has been cut in two."""
        last = self.layout.width - 1
        ends_in_tag = bool(self.layout.levels) and self.layout.levels[-1].index == last
        if ends_in_tag and cells[last + 1 :] and is_named(cells[last]) and not any(map(is_tag, cells[last + 1 :])):
            is_spaced = not any("\t" in line for line in self.file.head)
            if is_spaced and self.file.container == "text":
                return [*cells[:last], " ".join(cells[last:])]
        return cells

    def _problem(self, cells: list[str]) -> str | None:
        width = self.layout.width
        levels = self.layout.levels
        # Empty cells at the end of a row are often not saved.
        needed = max(self.layout.word, levels[0].index if levels else 0) + 1
        goes_deeper = levels and levels[-1].index == width - 1 and all(map(is_tag, cells[width - 1 :]))
        if len(cells) < needed or (len(cells) > width and not goes_deeper):
            return f"the row has {len(cells)} column(s), and the others have {width}. Each needs a word and a tag."
        for level in levels:
            tag = level.tag(cells[level.index]) if level.index < len(cells) else ""
            is_fine = is_tag(tag) or (not level.has_scheme if tag else level is not levels[0])
            if not is_fine:
                return (
                    f"the tag {tag!r} is neither O nor like B-LOC. Mend it, or choose the column with --columns tag=N."
                )
        return None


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
