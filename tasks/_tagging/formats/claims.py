"""Spans as a file gives them, before they are checked against their text."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from toolkit.errors import BadRecord, shorten
from toolkit.io.formats.format import each_row
from toolkit.io.formats.json_files import embedded
from toolkit.io.formats.wrappers import reach
from toolkit.io.rows import Fields, Record, Row, as_offset, as_text, is_empty, is_missing, plain_name, require_list
from toolkit.text.words import nfc

# In lower case and without underscores, so that `startOffset` and `start_offset` are one name.
_STARTS = ("start", "startoffset", "begin", "beginoffset", "startchar", "charstart", "startidx", "startposition")
_ENDS = ("end", "endoffset", "endchar", "charend", "endidx", "endposition")
_LABELS = ("label", "labels", "type", "tag", "entitygroup", "entitytype", "polarity", "entity", "category")
_LENGTHS = ("length", "len")


class Claim(NamedTuple):
    """`quote` is the span's own text, where the file has it."""

    start: int
    end: int
    labels: list[str]
    quote: str | None = None

    def agrees_with(self, found: str) -> bool:
        if self.quote is None or self.quote == found:
            return True
        # Label Studio quotes a line break as a backslash and an n, and PubTator a quotation mark as a space.
        return _comparable(found) in (_comparable(self.quote), _comparable(self.quote.replace("\\n", "\n")))

    def fits(self, text: str) -> bool:
        return 0 <= self.start <= self.end <= len(text) and self.agrees_with(text[self.start : self.end])


def _comparable(text: str) -> list[str]:
    return nfc(text).replace('"', " ").split()


def listed_spans(given: Any) -> list[Any]:
    """From a list, a cell that spells one, or the Hub's object with a list under each key."""
    given = embedded(given, "spans")
    if isinstance(given, dict) and len(given) > 2 and all(isinstance(own, list) for own in given.values()):
        if len(set(map(len, given.values()))) > 1:
            raise BadRecord(f"the spans' lists {', '.join(given)} differ in length. Give each an entry for every span.")
        return [dict(zip(given, parts, strict=True)) for parts in zip(*given.values(), strict=True)]
    return [] if is_empty(given) else require_list(given, "spans")


def claim_of(item: Any) -> Claim:
    if isinstance(item, Claim):
        return item
    quote = None
    if isinstance(item, dict):
        start, end, labels, quote = _parts(item)
    elif isinstance(item, list) and len(item) == 3:
        start, end, labels = item
    else:
        raise BadRecord(
            f"a span is [start, end, label] or has those keys, not {shorten(item)}. Mend it, or give the places of "
            "these in a longer list, as in --columns start=1,end=2,label=3."
        )
    listed = labels if isinstance(labels, list) and labels else [labels]
    names = ["" if is_missing(label) or label == [] else as_text(label, "label") for label in listed]
    return Claim(as_offset(start, "start"), as_offset(end, "end"), names, quote if isinstance(quote, str) else None)


def _first(values: Record, keys: tuple[str, ...]) -> Any:
    return next((values[key] for key in keys if key in values), None)


def _parts(span: Record) -> tuple[Any, Any, Any, Any]:
    """The start, end, labels and quote."""
    values = {plain_name(key).replace("_", ""): value for key, value in reversed(span.items())}
    start = _first(values, _STARTS)
    end = _first(values, _ENDS)
    if start is None and isinstance(values.get("span"), list) and len(values["span"]) == 2:
        start, end = values["span"]
    if end is None and (length := _first(values, _LENGTHS)) is not None:
        start = values.get("offset", start)
        end = None if start is None else as_offset(start, "start") + as_offset(length, "length")

    lacking = [part for part, value in (("start", start), ("end", end)) if value is None]
    if values.keys().isdisjoint(_LABELS):
        lacking.append("label")
    if lacking:
        flag = ",".join(f"{part}=KEY" for part in lacking)
        raise BadRecord(
            f"the span {shorten(span, 120)} has no {' and no '.join(lacking)}. Add what it lacks, or name its keys "
            f"with --columns {flag}."
        )
    quote = values.get("text", values.get("entity") if "startidx" in values and "type" in values else None)
    return start, end, _first(values, _LABELS), quote


def _with_named_keys(row: Row, fields: Fields) -> list[Row] | None:
    """Applies `--columns start=…,end=…,label=…` to each span."""
    key = _key_of_spans(row, fields) if fields.span_keys else None
    if key is None:
        return None
    spans = listed_spans(row.values[key])
    if not all(isinstance(span, dict | list) for span in spans):
        return None
    values = fields.rename({name: value for name, value in row.values.items() if name != key})
    values["spans"] = [_renamed(span, fields.span_keys) for span in spans]
    return [replace(row, values=values, is_named=True)]


def _key_of_spans(row: Row, fields: Fields) -> str | None:
    found = fields.find(tuple(row.values))
    if "tags" in found and "tags" in fields.chosen and fields.span_keys.keys() == {"label"}:  # it names a column
        return None
    usual = (key for key in row.values if plain_name(key) in fields.usual["tags"])
    return found.get("spans") or found.get("tags") or next(usual, None)


def _renamed(span: Record | list[Any], chosen: Mapping[str, str]) -> Record:
    if isinstance(span, list):
        usual = dict(zip(("start", "end", "label"), span, strict=False))
        span = usual | {str(number): part for number, part in enumerate(span, 1)}
    parts = {part: span[key] if key in span else reach(span, key) for part, key in chosen.items()}
    if lacking := [chosen[part] for part, value in parts.items() if value is None]:
        raise BadRecord(f"the span {shorten(span, 120)} has no {lacking[0]!r}, which --columns names. Name another.")
    if plain_name(chosen.get("end", "")) in _LENGTHS:
        parts["length"] = parts.pop("end")
    return {key: value for key, value in span.items() if key not in chosen.values() and key not in parts} | parts


named_keys = each_row(_with_named_keys)
