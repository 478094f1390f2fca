"""Tables with a header and one word on each row."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from toolkit.data.rows import Fields, Record, Row, is_empty
from toolkit.errors import BadRecord

from .tags import is_tag

_SAMPLE = 20


def shape(rows: Iterable[Row], fields: Fields) -> Iterator[Row]:
    """A table has a word on each row, or a whole record, with lists in its cells."""
    rows = iter(rows)
    head = list(islice(rows, _SAMPLE))
    named = [fields.rename(row.values) for row in head if not row.is_named]
    if any(_is_word(values.get("tokens")) for values in named) and not any(map(_has_many_tags, named)):
        return _gathered(chain(head, rows), fields)
    return (row for row in chain(head, rows) if row.values or row.error)


def _is_word(cell: object) -> bool:
    if not isinstance(cell, str) or not cell.strip():
        return False
    return not (cell.strip().startswith("[") and cell.strip().endswith("]"))


def _has_many_tags(values: Record) -> bool:
    tags = values.get("tags")
    if isinstance(tags, str):
        return sum(map(is_tag, tags.replace(",", " ").split())) > 1
    return isinstance(tags, list)


def _gathered(rows: Iterable[Row], fields: Fields) -> Iterator[Row]:
    """A new id ends a sentence, and so does an empty row where there are no ids."""
    sentence: Row | None = None
    current = ("", "")
    has_ids = False
    for row in rows:
        values = fields.rename(row.values)
        has_ids = has_ids or "sentence_id" in values or "text" in values
        is_break = not row.error and (all(map(is_empty, values.values())) or values.get("tokens") == "-DOCSTART-")
        # An id that stands on a sentence's first row alone holds for the rows below.
        document = _cell(values, "doc_id") or current[0]
        own = (document, _cell(values, "sentence_id") or _cell(values, "text") or current[1])
        if sentence and ((is_break and not has_ids) or own != current):
            yield sentence
            sentence = None
        current = own
        if not is_break:
            sentence = sentence or Row({"doc_id": document} if document else {}, row.path, row.where, is_named=True)
            _add_word(sentence, row, values)
    if sentence:
        yield sentence


def _cell(values: Record, name: str) -> str:
    return "" if is_empty(values.get(name)) else str(values[name]).strip()


def _add_word(sentence: Row, row: Row, values: Record) -> None:
    if not sentence.error and (row.error or is_empty(values.get("tags", "O"))):
        sentence.where = row.where
        sentence.error = row.error or BadRecord(f"{values.get('tokens', '')!r} has no tag. Write O for none.")
    for name in ("tokens", "tags"):
        if name in values:
            sentence.values.setdefault(name, []).append(values[name])
