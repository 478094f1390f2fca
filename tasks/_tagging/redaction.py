"""`--redact`: an output with `[LABEL]` in the place of each span, and of the same words wherever else it has them."""

from collections.abc import Iterator
from typing import Any

from marisa_trie import Trie

from toolkit.io.rows import Record
from toolkit.text.offsets import is_inside_word
from toolkit.text.words import FINE, Splitter, split_words

from .formats.records import span_record

# These count in the original text.
_OFFSETS = ("words", "offset")
# A shorter number in another column, such as a line's, equals a span only by chance.
_SHORTEST_NUMBER = 5


class Originals:
    """The texts of a record's spans. A single character stands in too many places that mean something else."""

    def __init__(self, spans: list[Record]) -> None:
        self._labels = {span["text"]: span["label"] for span in spans if len(span["text"]) > 1}
        self._trie = Trie(self._labels)
        self._longest = max(map(len, self._labels), default=0)

    def places(self, text: str) -> Iterator[Record]:
        for start in split_words(text, Splitter(FINE, folds=False)).starts if self._labels else ():
            for found in self._trie.prefixes(text[start : start + self._longest]):
                if not (is_inside_word(text, start) or is_inside_word(text, start + len(found))):
                    yield span_record(text, start, start + len(found), self._labels[found])

    def hidden_in(self, value: Any) -> Any:
        """Another key's value, such as a subject line or a file's name."""
        if isinstance(value, str):
            return _replaced(value, list(self.places(value)))[0]
        if isinstance(value, dict):
            return {self.hidden_in(key): self.hidden_in(own) for key, own in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self.hidden_in, value))
        spelled = str(value).removesuffix(".0")
        return f"[{self._labels[spelled]}]" if len(spelled) >= _SHORTEST_NUMBER and spelled in self._labels else value


def redacted(output: Record) -> Record:
    """Its spans then count in the new text."""
    originals = Originals(output["spans"])
    text, spans = _replaced(output["text"], [*output["spans"], *originals.places(output["text"])])
    ours = {"text": text, "spans": spans, "redacted": True}
    kept = (key for key in output if key not in _OFFSETS)
    return {key: ours[key] if key in ours else originals.hidden_in(output[key]) for key in kept} | ours


def _replaced(text: str, spans: list[Record]) -> tuple[str, list[Record]]:
    """A span inside another goes with it. Spans that cross get a placeholder each."""
    parts = []
    placeholders = []
    position = 0
    length = 0
    for span in sorted(spans, key=lambda span: (span["start"], -span["end"])):
        if span["end"] > position:
            before = text[position : span["start"]]
            placeholder = f"[{span['label']}]"
            start = length + len(before)
            length = start + len(placeholder)
            parts += [before, placeholder]
            kept = {key: span[key] for key in ("score", "source") if key in span}
            placeholders.append({"start": start, "end": length, "label": span["label"], "text": placeholder} | kept)
            position = span["end"]
    return "".join([*parts, text[position:]]), placeholders
