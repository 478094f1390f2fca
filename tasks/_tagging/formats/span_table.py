"""Tables that repeat a text for each of its spans, with the span's start, end and label in columns."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from toolkit.data.rows import Fields, Record, Row, column_key, is_empty, plain_name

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
    if row.is_named or row.error or len(row.values) < 4:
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
    return keys if is_whole and keys.keys() >= {"start", "end", "label"} else {}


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


def shape(rows: Iterable[Row], fields: Fields) -> Iterator[Row]:
    for has_spans, group in groupby(rows, lambda row: bool(_span_keys(row, fields))):
        read = (_span_row(row, fields) if has_spans else row for row in group)
        yield from merged(_filled_down(read)) if has_spans else read
