"""A written text, on a page and on a terminal."""

import numpy as np

from toolkit.data.rows import Record
from toolkit.text.words import join_words
from toolkit.views import drawings
from toolkit.views.view import View

_WIDEST_GRID = 45


class PairView(View):
    def draw(self, record: Record) -> str:
        parts, shown = [drawings.lead(record["target"], record["score"])], list(filter(None, record["attention"]))
        if not shown:
            parts.append(drawings.paragraph(record["source"]))
        for own in shown:
            drawn = drawings.grid(own["target"], own["source"], own["weights"], own["copied"])
            if len(own["source"]) > _WIDEST_GRID:
                text, offsets = join_words(own["source"])
                parts.append(drawings.heated_text(text, offsets, np.max(own["weights"], 0)))
            parts.append(drawn)
        if shown:
            copied = " Orange words were copied from the source." * any(any(own["copied"]) for own in shown)
            parts.append(drawings.paragraph(f"Each row shows where a written word looked.{copied}", "note"))
        if record.get("truncated"):
            parts.append(
                drawings.paragraph("The source was longer than the model reads, so its end was left out.", "note")
            )
        return "".join(parts)

    def plain_text(self, record: Record) -> str:
        return str(record["target"])

    def display(self, record: Record) -> list[tuple[str, str]]:
        others = (f"\n  or: {other['target']}" for other in record.get("alternatives", []))
        return [(record["target"] + "".join(others), "")]
