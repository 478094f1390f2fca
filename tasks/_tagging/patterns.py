"""The matches of `--patterns`, as spans that win over the model's."""

from collections.abc import Sequence
from typing import Any

from toolkit.io.pattern_tables import finder
from toolkit.io.rows import Record
from toolkit.text.folding import Folded, fold
from toolkit.text.identifiers import BUILT_IN
from toolkit.text.offsets import trimmed

from .formats.records import span_record


class Patterns:
    """`patterns` are as `read_patterns` gives them. Of matches with the same edges, the user's own wins."""

    def __init__(self, patterns: Sequence[Any], known: Sequence[str] = ()) -> None:
        spelled = {label.casefold(): label for label in known}
        finders = [(finder(own[0]), own[1]) for own in patterns if not isinstance(own, str)]
        finders += [(find, name.upper()) for name, find in BUILT_IN.items() if name in patterns]
        self._finders = [(find, spelled.get(label.casefold(), label)) for find, label in finders]

    def matches(self, text: str) -> list[Record]:
        """In the text as it is written and as it was meant, the longest first. They may overlap."""
        folded = fold(text)
        found: dict[tuple[int, int], str] = {}
        for find, label in self._finders:
            for form in (Folded(text), folded) if folded.text != text else (folded,):
                for start, end in find(form.text):
                    if form.text[start:end].strip():
                        found.setdefault(trimmed(text, form.start(start), form.end(end)), label)
        longest_first = sorted(found, key=lambda edges: edges[0] - edges[1])
        return [span_record(text, *own, found[own]) | {"score": 1.0, "source": "patterns"} for own in longest_first]

    def added_to(self, spans: list[Record], text: str, covers_all: bool = False) -> list[Record]:
        """With `covers_all`, as for redacting, a span gives way only if nothing of it would be left uncovered."""
        matches = self.matches(text)
        if not matches:
            return spans
        taken = bytearray(len(text))

        def stays(span: Record) -> bool:
            under = taken[span["start"] : span["end"]]
            return 0 in under if covers_all else 1 not in under

        kept = []
        for match in filter(stays, matches):
            taken[match["start"] : match["end"]] = b"\1" * len(match["text"])
            kept.append(match)
        return sorted([*kept, *filter(stays, spans)], key=lambda span: (span["start"], -span["end"]))
