"""Tagged text, on a page and on a terminal."""

from toolkit.io.rows import Record
from toolkit.views.page import View, paragraph
from toolkit.views.spans import Mark, is_from_list, marked_text, nest


class TaggingView(View):
    def draw(self, record: Record) -> str:
        nothing = "" if record["spans"] else paragraph("Nothing found in this text.", "notice")
        return nothing + marked_text(record["text"], record["spans"])

    def plain_text(self, record: Record) -> str:
        return record["text"] if _is_redacted(record) else _bracketed(nest(record["text"], record["spans"]))

    def display(self, record: Record) -> list[tuple[str, str]]:
        """An outermost span is a stretch, and those inside it stand in brackets."""
        parts = [record["text"]] if _is_redacted(record) else nest(record["text"], record["spans"])
        return [(part, "") if isinstance(part, str) else (_bracketed(part.inside), _label(part)) for part in parts]


def _is_redacted(record: Record) -> bool:
    return record.get("redacted") is True and all(span["text"] == f"[{span['label']}]" for span in record["spans"])


def _bracketed(parts: list[str | Mark]) -> str:
    return "".join(part if isinstance(part, str) else f"[{_bracketed(part.inside)}]({_label(part)})" for part in parts)


def _label(mark: Mark) -> str:
    if not mark.is_last_part:
        return f"{mark.span['label']}…"
    return f"{mark.span['label']}, term list" if is_from_list(mark.span) else str(mark.span["label"])
