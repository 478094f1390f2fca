"""Tables of terms, each with one value: a tagger's term list, or a translator's glossary."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self

from toolkit.errors import BadRecord, UserError, shorten
from toolkit.io.files import lines, read_text, suffix
from toolkit.io.formats.format import container, container_rows
from toolkit.io.formats.tables import HEADER_SEARCH, Cells, table_cells
from toolkit.io.languages import is_language, language_code
from toolkit.io.rows import Fields, as_text, plain_name

TERM_CHARACTERS = 1000

# The number of a line or an entry, its term and its value.
Entry = tuple[int, str, str]


@dataclass(frozen=True)
class TableKind:
    """`terms` and `values` are the names that a header may give the two columns, the usual one first."""

    flag: str
    terms: tuple[str, ...]
    values: tuple[str, ...]
    #: Whether the values are labels, which repeat, and which every term has or none. Otherwise any may be empty.
    has_labels: bool

    @property
    def fields(self) -> Fields:
        return Fields({"term": self.terms, "value": self.values}, {})


TERMS = TableKind(
    "--terms",
    ("term", "terms", "pattern", "phrase", "keyword", "mention", "name", "text", "word", "entity"),
    ("label", "labels", "type", "entity_type", "category", "class", "tag", "polarity", "sentiment", "entity"),
    has_labels=True,
)
GLOSSARY = TableKind(
    "--glossary",
    ("source", "source_term", "src", "term", "original"),
    ("target", "target_term", "tgt", "translation"),
    has_labels=False,
)


@dataclass(frozen=True, eq=False, repr=False)
class TermTable:
    """In the order given. A value that was left out is empty. `origin` names it in messages."""

    terms: list[str]
    values: list[str]
    origin: str
    #: Whether it comes from a table in a file, whose first row may still be a header that names two languages.
    is_of_cells: bool = False

    def __deepcopy__(self, _: dict[int, Any]) -> Self:
        """A table never changes, so copies of settings share it, and what was built from it."""
        return self


def read_term_table(source: Any, kind: TableKind = TERMS, encoding: str = "utf-8") -> TermTable:
    """From a file's path, a mapping, a DataFrame, or a list of pairs, records or bare terms."""
    if isinstance(source, TermTable):
        return source
    if isinstance(source, str | PathLike):
        return _file_table(Path(source), kind, encoding)
    return _checked(_inline_entries(source, kind, kind.flag), kind, kind.flag, "entry")


def plain(source: Any, kind: TableKind = TERMS) -> str | list[list[str]]:
    """The same table in a form that JSON can hold."""
    if isinstance(source, str | PathLike):
        return fspath(source)
    table = read_term_table(source, kind)
    return [list(pair) for pair in zip(table.terms, table.values, strict=True)]


def without_language_header(pairs: list[list[str]], languages: Sequence[str]) -> list[list[str]]:
    """A glossary's rows under a header such as `en,de`, turned round if that has the model's target language first."""
    first, second = pairs[0]
    if len(pairs) == 1 or first == second or not (is_language(first) and is_language(second)):
        return pairs
    if [language_code(second), language_code(first)] == list(map(language_code, languages)):
        return [[target, source] if target else [source, ""] for source, target in pairs[1:]]
    return pairs[1:]


def _checked(entries: Iterable[Entry], kind: TableKind, origin: str, unit: str) -> TermTable:
    terms: list[str] = []
    values: list[str] = []
    distinct: dict[str, str] = {}  # so that a million terms share their few labels
    first_number = 0
    for number, term, value in entries:
        term = term.strip()
        value = value.strip()
        if not term and not value:
            continue
        problem = ""
        if not term:
            problem = f"the {kind.values[0]} {shorten(value)} has no term. Fill it in, or delete the row."
        elif len(term) > TERM_CHARACTERS:
            problem = f"a term of {len(term):,} characters is past the limit of {TERM_CHARACTERS:,}. Delete it."
        elif kind.has_labels and not value and values and values[0]:
            problem = f"{shorten(term)} has no {kind.values[0]}. Give each term one, in a second column."
        elif kind.has_labels and value and values and not values[0]:
            problem = (
                f"{shorten(term)} has the {kind.values[0]} {shorten(value)}, and {unit} {first_number} has none. "
                "Give one to every term or to none, and put a term that holds the separator in quotes."
            )
        if problem:
            raise UserError(f"{origin}, {unit} {number}: {problem}")
        first_number = first_number or number
        terms.append(term)
        values.append(distinct.setdefault(value, value))
    if not terms:
        raise UserError(f"{origin} holds no terms. Give it a row for each, with the term and its {kind.values[0]}.")
    return TermTable(terms, values, origin)


def _file_table(path: Path, kind: TableKind, encoding: str) -> TermTable:
    if path.is_dir():
        raise UserError(f"{kind.flag} {path} is a folder. Name the file in it.")
    form = container(path, encoding)
    if form == "json":
        try:
            content = json.loads(read_text(path, encoding))
        except (json.JSONDecodeError, RecursionError) as error:
            raise UserError(f"{path} is not valid JSON ({error}). Mend it there.") from None
        return _checked(_inline_entries(content, kind, str(path)), kind, str(path), "entry")
    if form in ("jsonl", "parquet"):
        return _checked(_inline_entries(_records(path, kind, encoding), kind, str(path)), kind, str(path), "entry")
    if form == "xml":
        raise UserError(f"{path}: {kind.flag} reads no XML. Save the terms as CSV or xlsx.")
    is_plain = form == "text" or suffix(path) == "tsv"
    if is_plain and kind.has_labels and not _has_columns(path, kind, encoding):
        cells: Iterator[Cells] = ((number, [line]) for number, line in lines(path, encoding, newline=""))
    else:
        cells = table_cells(path, encoding, kind.fields)
    return replace(_checked(_cell_entries(cells, kind, path), kind, str(path), "line"), is_of_cells=True)


def _records(path: Path, kind: TableKind, encoding: str) -> Iterator[Mapping[str, Any]]:
    for row in container_rows(path, encoding, kind.fields):
        if row.error:
            raise UserError(f"{row.place}: {row.error}")
        yield row.values


def _has_columns(path: Path, kind: TableKind, encoding: str) -> bool:
    """A term may hold a comma, as `Diabetes, type 2` does. So a text file is a table only on evidence."""
    head = [line.strip() for _, line in islice(lines(path, encoding, newline=""), 200) if line.strip()]
    if any("\t" in line for line in head):
        return True
    rows = [re.split("[,;]", line) for line in head]
    if any(len(_named_columns(row, kind)) == 2 for row in rows[:HEADER_SEARCH]):
        return True
    if not rows or min(map(len, rows)) < 2:
        return False
    last_cells = [row[-1] for row in rows]
    repeat = 2 * len(set(last_cells)) <= len(last_cells)
    return repeat or all(cell.strip().isupper() or cell.isidentifier() for cell in last_cells)


def _named_columns(cells: list[str], kind: TableKind) -> dict[str, int]:
    """The columns that these cells, as a header, give to `term` and `value`."""
    names = [plain_name(cell.strip('" ')) for cell in cells]
    columns: dict[str, int] = {}
    for field, usual in (("term", kind.terms), ("value", kind.values)):
        named = (names.index(name) for name in usual if name in names)
        column = next((column for column in named if column not in columns.values()), None)
        if column is not None:
            columns[field] = column
    return columns


def _header(head: list[Cells], kind: TableKind) -> tuple[int, dict[str, int]]:
    """How many of the first rows are titles and the header, and the two columns, or the only one, that it names."""
    for index, (_, cells) in enumerate(head):
        columns = _named_columns(cells, kind)
        # In `name,ENTITY`, both cells could be a header's. A label comes again further down, and a header doesn't.
        recurs = any(_recurs(head[index + 1 :], cells, column) for column in columns.values())
        # In `target,Ziel`, one cell could be a header's, and that is no evidence.
        is_lone = all(set(_filled(row)) <= set(columns.values()) for _, row in head[index:])
        if columns and (len(columns) == 2 or is_lone) and not recurs:
            is_first = all(len(_filled(above)) < len(_filled(cells)) for _, above in head[:index])
            if is_first or _follows_a_title(head, index, kind):
                return index + 1, columns
    return 0, {}


def _recurs(rows: list[Cells], header: list[str], column: int) -> bool:
    return any(cells != header and cells[column : column + 1] == [header[column]] for _, cells in rows)


def _follows_a_title(head: list[Cells], index: int, kind: TableKind) -> bool:
    """In a table of one column, a title looks like a term. The evidence is an empty row, and then `term`."""
    above = [cells for _, cells in head[:index]]
    is_usual = any(plain_name(cell).removesuffix("s") == kind.terms[0] for cell in head[index][1])
    return is_usual and not _filled(above[-1]) and sum(bool(_filled(cells)) for cells in above) <= 2


def _filled(cells: list[str]) -> list[int]:
    return [column for column, cell in enumerate(cells) if cell.strip()]


def _cell_entries(cells: Iterator[Cells], kind: TableKind, path: Path) -> Iterator[Entry]:
    head = list(islice(cells, HEADER_SEARCH))
    skipped, named = _header(head, kind)
    header = head[skipped - 1][1] if skipped else None
    used = _filled(header) if header else sorted({column for _, row in head for column in _filled(row)})
    if not named and len(used) > 2:
        raise UserError(
            f"{path} has {len(used)} columns, and it isn't clear which two to read. Name them {kind.terms[0]} and "
            f"{kind.values[0]} in a header row, and put a term that holds the separator in quotes."
        )
    # A lone column holds terms, whatever it is called.
    term, *others = [named["term"], named["value"]] if len(named) == 2 else list(named.values()) or used or [0]
    value = others[0] if others else None
    width = len(header) if header else max(used, default=0) + 1
    for number, row in chain(head[skipped:], cells):
        if row == header:  # where files were joined
            continue
        if len(row) > width and _filled(row[width:]):
            raise UserError(
                f"{path}, line {number}: has {len(row)} cells, not {width}. Put a term that holds the separator in "
                "quotes."
            )
        row = row + [""] * (width - len(row))
        yield number, row[term], "" if value is None else row[value]


def _inline_entries(source: Any, kind: TableKind, origin: str) -> Iterator[Entry]:
    for number, item in enumerate(_items(source, kind, origin), 1):
        try:
            term, value = _pair(item, kind)
            yield number, _cell(term, "a term"), _cell(value, f"a term's {kind.values[0]}")
        except BadRecord as error:
            raise UserError(f"{origin}, entry {number}: {error}") from None


def _items(source: Any, kind: TableKind, origin: str) -> Iterable[Any]:
    if hasattr(source, "itertuples"):  # a DataFrame
        names = [str(name) for name in source.columns]
        rows = source.astype(object).where(source.notna(), None).itertuples(index=False, name=None)
        return (dict(zip(names, row, strict=True)) for row in rows)
    if isinstance(source, Mapping):
        if kind.has_labels and all(isinstance(terms, list | tuple) for terms in source.values()):
            return ((term, label) for label, terms in source.items() for term in terms)
        return source.items()
    if isinstance(source, str | bytes) or not isinstance(source, Iterable):
        raise UserError(f"{origin} must be a table of terms, each with its {kind.values[0]}, not {shorten(source)}.")
    return source


def _pair(item: Any, kind: TableKind) -> tuple[Any, Any]:
    if isinstance(item, Mapping):
        cells = list(item.values())
        named = _named_columns([str(key) for key in item], kind)
        others = [cell for column, cell in enumerate(cells) if column not in named.values()]
        if not cells or (len(named) < 2 and len(cells) > 2):
            raise BadRecord(f"needs the keys {kind.terms[0]} and {kind.values[0]}, and has {shorten(list(item))}.")
        term = cells[named["term"]] if "term" in named else next(iter(others), "")
        others = others if "term" in named else others[1:]
        return term, cells[named["value"]] if "value" in named else next(iter(others), "")
    if not isinstance(item, list | tuple):
        return item, ""
    if len(item) != 2:
        raise BadRecord(f"must be a term and its {kind.values[0]}, not {shorten(item)}.")
    return item[0], item[1]


def _cell(value: Any, name: str) -> str:
    return value if isinstance(value, str) and value.isascii() else as_text(value, name)
