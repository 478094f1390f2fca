"""Spans as people type them, with no offsets: in brackets, or quoted in a table."""

import re
from collections import defaultdict

from toolkit.errors import BadRecord, shorten
from toolkit.io.formats.format import DataFile, Format
from toolkit.io.rows import Record, as_text
from toolkit.text.quotes import Quotable

# A label has no dot, colon or slash, so a Markdown link is none.
_CLOSING = r"\]\((\w[\w -]{0,63})(?:, term list|(…))?\)"
_BRACKET = re.compile(rf"\[|{_CLOSING}|\]")


def _has_brackets(file: DataFile) -> bool:
    is_plain = file.labelled and file.container == "text" and not file.fields.chosen
    return is_plain and any(re.search(_CLOSING, line) and "\t" not in line for line in file.head)


def _bracketed_record(line: str) -> Record:
    """A bracket that no label follows is text."""
    opened = []
    marked = []
    for match in _BRACKET.finditer(line):
        if match[2]:
            raise BadRecord("has spans that cross, which brackets can't show. Give them with offsets, in JSON Lines.")
        if match[0] == "[":
            opened.append(match.start())
        elif opened and match[1]:
            marked.append((opened.pop(), match))
        elif opened:
            opened.pop()
        elif match[1]:
            raise BadRecord(f"has {match[0]} with no [ before it. Write a span as [Mira Holm](PER).")

    # Take the markup out, and note where each piece of it stood.
    text = ""
    offsets = {}
    position = 0
    for start, end in sorted(own for first, match in marked for own in ((first, first + 1), match.span())):
        text += line[position:start]
        offsets[start] = len(text)
        position = end
    spans = [[offsets[first], offsets[match.start()], match[1].strip()] for first, match in marked]
    return {"text": text + line[position:], "spans": spans}


BRACKETS = Format("spans in brackets", _has_brackets, lambda file: file.line_rows(_bracketed_record))


def with_offsets(text: str, spans: list[Record]) -> list[Record]:
    """A quote must be listed as often as it stands outside the longer quotes. Its rows take those places in turn."""
    located = [span for span in spans if span.keys() & {"start", "end"}]
    by_quote = defaultdict(list)
    for span in (span for span in spans if not span.keys() & {"start", "end"}):
        by_quote[as_text(span.get("text", ""), "a span").strip()].append(span)
    quotable = Quotable(text if by_quote else "")
    taken: set[int] = set()
    for quote in sorted(by_quote, key=len, reverse=True):
        places = quotable.places(quote)
        listed = by_quote[quote]
        if len(places) != len(listed):
            places = [place for place in places if taken.isdisjoint(range(*place))] or places
        if not places:
            raise BadRecord(f"the span {shorten(quote)} isn't in its text. Spell it as the text does, in whole words.")
        if len(places) != len(listed):
            raise BadRecord(
                f"the span {shorten(quote)} occurs {_times(len(places))} in its text, and is listed "
                f"{_times(len(listed))}. Give a row for each place, or add the columns start and end."
            )
        for span, (start, end) in zip(listed, places, strict=True):
            taken.update(range(start, end))
            located.append({"start": start, "end": end, "label": span["label"]})
    return located


def _times(number: int) -> str:
    return {1: "once", 2: "twice"}.get(number, f"{number} times")
