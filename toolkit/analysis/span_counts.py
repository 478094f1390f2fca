"""How many labelled spans nest, and how many a tagger can never find because they end inside one of its words."""

from dataclasses import dataclass

from toolkit.data.findings import Finding
from toolkit.data.splits import PLACE
from toolkit.data.store import Store
from toolkit.errors import shorten
from toolkit.text.offsets import covering
from toolkit.text.tokenizer import Tokenizer

_SERIOUS_PERCENT = 2


@dataclass
class SpanCounts:
    """`nested` counts the spans that overlap an earlier one. `place` and `example` are of the first cut one."""

    total: int = 0
    nested: int = 0
    cut: int = 0
    place: str = ""
    example: str = ""

    @property
    def cut_percent(self) -> float:
        return round(100 * self.cut / self.total, 2)

    def summary(self) -> dict[str, float]:
        return {
            "total": self.total,
            "nested": self.nested,
            "inexpressible": self.cut,
            "inexpressible_percent": self.cut_percent,
        }

    def findings(self, split: str) -> list[Finding]:
        if not self.cut:
            return []
        severity = "serious" if self.cut_percent > _SERIOUS_PERCENT else "note"
        problem = (
            f"{self.cut:,} of {self.total:,} spans in {split} ({self.cut_percent}%) start or end inside a word, "
            "which the word splitter can't express."
        )
        remedy = "They count as missed. Label whole words, or put a space at the span's edge."
        return [Finding("inexpressible spans", severity, self.cut, problem, self.place, self.example, remedy)]


def count_spans(store: Store, tokenizer: Tokenizer) -> SpanCounts:
    counts = SpanCounts()
    for record in store:
        if not record.get("spans"):
            continue
        words = tokenizer.split_words(record["text"])
        reached = 0
        for span in record["spans"]:
            counts.total += 1
            counts.nested += span["start"] < reached
            reached = max(reached, span["end"])
            first, stop = covering(words, span["start"], span["end"])
            whole = (words.starts[first], words.ends[stop - 1]) if first < stop else (span["start"], span["end"])
            if whole != (span["start"], span["end"]):
                counts.cut += 1
                counts.place = counts.place or record[PLACE]
                counts.example = (
                    counts.example or f"{shorten(span['text'])} in {shorten(record['text'][slice(*whole)])}"
                )
    return counts
