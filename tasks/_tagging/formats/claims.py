"""Spans as a file gives them, before they are checked against their text."""

from typing import Any, NamedTuple

from toolkit.data.rows import Record, as_offset, as_text, is_missing
from toolkit.errors import BadRecord, shorten
from toolkit.text.words import nfc

_STARTS = ("start", "start_offset", "begin", "start_char", "start_idx")
_ENDS = ("end", "end_offset", "end_char", "end_idx")
_LABELS = ("label", "labels", "type", "tag", "entity_group", "polarity", "entity")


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


def _comparable(text: str) -> list[str]:
    return nfc(text).replace('"', " ").split()


def _first(values: Record, keys: tuple[str, ...]) -> Any:
    return next((values[key] for key in keys if key in values), None)


def claim_of(item: Any) -> Claim:
    if isinstance(item, Claim):
        return item
    quote = None
    if isinstance(item, dict):
        start = _first(item, _STARTS)
        end = _first(item, _ENDS)
        if start is None and isinstance(item.get("span"), list) and len(item["span"]) == 2:
            start, end = item["span"]
        if start is None or end is None:
            raise BadRecord(f"the span {shorten(item)} needs a start and an end, counted in characters.")
        labels = _first(item, _LABELS)
        quote = item.get("text", item.get("entity") if "start_idx" in item and "type" in item else None)
    elif isinstance(item, list) and len(item) == 3:
        start, end, labels = item
    else:
        raise BadRecord(f"a span is [start, end, label] or has those keys, not {shorten(item)}.")
    listed = labels if isinstance(labels, list) and labels else [labels]
    names = ["" if is_missing(label) or label == [] else as_text(label, "label") for label in listed]
    return Claim(as_offset(start, "start"), as_offset(end, "end"), names, quote if isinstance(quote, str) else None)
