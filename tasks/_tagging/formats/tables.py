"""Tables in which several rows make one record."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice

from toolkit.errors import BadRecord
from toolkit.io.rows import Fields, Record, Row, as_text, column_key, is_empty, plain_name

from .tags import is_tag
from .typed import with_offsets

# Tables with a header and one word on each row.


_SAMPLE = 20


def by_word(rows: Iterable[Row], fields: Fields) -> Iterator[Row]:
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


# Tables that repeat a text for each of its spans, with the span's label and its offsets or its text in columns.


_PARTS = {
    "start": ("start", "from", "start_offset", "begin"),
    "end": ("end", "to", "end_offset"),
    "label": ("label", "polarity", "sentiment", "tag", "type"),
    "text": ("span", "aspect_term", "aspect", "term", "mention"),
}


def merged(rows: Iterable[Row]) -> Iterator[Row]:
    """One row for neighbours with the same text, since each alone would teach that the others' spans are none."""
    for _, group in groupby(rows, lambda row: object() if row.error else row.values["text"]):
        first, *others = group
        for other in others:
            first.values["spans"] += other.values["spans"]
        yield first


def _span_keys(row: Row, fields: Fields) -> dict[str, str]:
    """The column for each part of a span, or nothing if this is no such row."""
    if row.is_named or row.error or len(row.values) < 3:
        return {}
    found = fields.find(tuple(row.values))
    by_name = {plain_name(key): key for key in row.values}
    keys = {part: by_name[name] for part, names in _PARTS.items() for name in reversed(names) if name in by_name}
    keys |= {"label": found["tags"]} if "tags" in found and "tags" in fields.chosen else {}
    for part, column in fields.span_keys.items():
        keys.pop(part, None)
        if key := column_key(column, tuple(row.values)):
            keys[part] = key
    is_whole = "text" in found and found.keys().isdisjoint(("spans", "tokens"))
    has_offsets = keys.keys() >= {"start", "end", "label"}
    is_quoted = keys.keys() == {"text", "label"} and not isinstance(row.values[keys["text"]], list | dict)
    return keys if is_whole and (has_offsets or is_quoted) else {}


def _span_row(row: Row, fields: Fields) -> Row:
    keys = _span_keys(row, fields)
    span: Record = {part: row.values[key] for part, key in keys.items() if not is_empty(row.values[key])}
    others = {key: value for key, value in row.values.items() if key not in keys.values() and key != "score"}
    others["text"] = others.pop(fields.find(tuple(row.values))["text"], None)
    span = {"label": None} | span if span else {}
    return Row(others | {"spans": [span] if span else []}, row.path, row.where, is_named=True)


def _filled_down(rows: Iterable[Row]) -> Iterator[Row]:
    """A text may stand on the first of its rows alone, as a long one does in `predict`'s tables."""
    above: Record = {}
    for row in rows:
        is_same_input = all(row.values.get(key) in (None, "", above.get(key)) for key in ("id", "file"))
        if row.values["spans"] and is_empty(row.values["text"]) and is_same_input:
            row.values["text"] = above.get("text")
        else:
            above = row.values
        yield row


def by_span(rows: Iterable[Row], fields: Fields) -> Iterator[Row]:
    for has_spans, group in groupby(rows, lambda row: bool(_span_keys(row, fields))):
        read = (_span_row(row, fields) if has_spans else row for row in group)
        yield from map(_located, merged(_filled_down(read))) if has_spans else read


def _located(row: Row) -> Row:
    try:
        if not row.error and not is_empty(row.values["text"]):
            row.values["spans"] = with_offsets(as_text(row.values["text"], "text"), row.values["spans"])
    except BadRecord as error:
        row.error = error
    return row
