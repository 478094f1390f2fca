"""A text's labels, and the words that decided them."""

from toolkit.io.rows import Record
from toolkit.views.page import View, drawing, lead, paragraph

from .metric import labels_of, scored_labels

_FAINTEST_WORD = 0.04


class ClassificationView(View):
    def draw(self, record: Record) -> str:
        scored = scored_labels(record)
        has_scores = "score" in record or "scores" in record
        parts = [lead(label, score if has_scores else None) for label, score in scored.items()] or [
            paragraph("No label.", "notice")
        ]
        if others := record.get("alternatives"):
            listed = ", ".join(f"{other['label']} {other['score']:.0%}" for other in others)
            parts.append(paragraph(f"Next: {listed}", "note"))
        if not (scored and record.get("attention")):
            return "".join([*parts, paragraph(record["text"])])
        parts.append(drawing("heated", _stretches(record["text"], record["attention"])))
        parts.append(paragraph(f"The bluer a word, the less likely {next(iter(scored))} is without it.", "note"))
        return "".join(parts)

    def plain_text(self, record: Record) -> str:
        return ", ".join(labels_of(record))

    def display(self, record: Record) -> list[tuple[str, str]]:
        stretches = [(record["text"], "")]
        for label, score in scored_labels(record).items():
            stretches += [("  ", ""), (label, f"{score:.2f}")]
        if len(stretches) == 1:
            stretches.append(("  (no label)", ""))
        others = record.get("alternatives", [])
        return stretches + [(f"\n  or: {other['label']} [{other['score']:.2f}]", "") for other in others]


def _stretches(text: str, attention: Record) -> list[tuple[str, str, str]]:
    stretches = []
    position = 0
    for (start, end), weight in zip(attention["words"], attention["weights"], strict=True):
        if weight >= _FAINTEST_WORD:
            stretches += [(text[position:start], "", ""), (text[start:end], "heat", f"--c0:{weight:.2f}")]
            position = end
    return [*stretches, (text[position:], "", "")]
