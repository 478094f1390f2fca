"""Spans that nest or overlap, as marks in their text."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple
from zlib import crc32

from toolkit.io.rows import Record
from toolkit.views.page import drawing

_HUES = {"POS": 135, "VERY_POS": 160, "NEG": 15, "VERY_NEG": 350, "PER": 275, "LOC": 190, "ORG": 40, "MISC": 85}
_POLARITIES = {"POSITIVE": "POS", "NEGATIVE": "NEG", "NEUTRAL": "NEU"}


class Mark(NamedTuple):
    """A span, or a part of one, with the text and the marks inside it."""

    span: Record
    inside: list["str | Mark"]
    #: Where this part begins in the text.
    start: int

    @property
    def end(self) -> int:
        return self.start + sum(len(part) if isinstance(part, str) else part.end - part.start for part in self.inside)

    @property
    def is_last_part(self) -> bool:
        return bool(self.end >= self.span["end"])

    @property
    def levels(self) -> int:
        """How many levels of marks lie inside this one. It is drawn that much taller."""
        return max((1 + part.levels for part in self.inside if isinstance(part, Mark)), default=0)

    @property
    def _kind(self) -> str:
        name: str = self.span["label"].upper()
        return _POLARITIES.get(name, name)

    @property
    def hue(self) -> int:
        return _HUES.get(self._kind, crc32(self._kind.encode()) % 360)

    @property
    def classes(self) -> str:
        kinds = {
            "plain": self._kind == "NEU",
            "listed": is_from_list(self.span),
            "resumed": self.start > self.span["start"],
            "cut": not self.is_last_part,
        }
        return " ".join(kind for kind, applies in kinds.items() if applies)

    @property
    def caption(self) -> str:
        span = self.span
        if is_from_list(span):
            return f"{span['label']} · term list"
        return f"{span['label']} {span['score']:.0%}" if "score" in span else str(span["label"])


def nest(text: str, spans: Sequence[Record]) -> list[str | Mark]:
    """The text as a tree. A span that runs past the end of an earlier one is cut there, and goes on after it."""
    starting: dict[int, list[Record]] = defaultdict(list)
    for span in spans:
        if span["start"] < span["end"]:
            starting[span["start"]].append(span)
    edges = sorted({*starting, *(span["end"] for span in spans), len(text)})

    root = Mark({"end": len(text) + 1}, [], 0)
    opened = [root]
    position = 0
    for edge in edges:
        if edge > position:
            opened[-1].inside.append(text[position:edge])
        position = edge
        # Closing a mark closes all inside it. Those of them that go on are opened again.
        depth = next((depth for depth, mark in enumerate(opened) if mark.span["end"] <= edge), len(opened))
        going_on = [mark.span for mark in opened[depth:] if mark.span["end"] > edge]
        del opened[depth:]
        for span in sorted(going_on + starting.get(edge, []), key=lambda span: -span["end"]):
            mark = Mark(span, [], edge)
            opened[-1].inside.append(mark)
            opened.append(mark)
    return root.inside


def is_from_list(span: Record) -> bool:
    return span.get("source") == "terms"


def marked_text(text: str, spans: Sequence[Record]) -> str:
    return drawing("marked_text", nest(text, spans))
