"""A written text, on a page and on a terminal."""

from toolkit.io.rows import Record
from toolkit.text.words import join_words, nfc
from toolkit.views.attention import grid, shaded_text
from toolkit.views.page import View, folded, lead, paragraph

# The source words of a grid that fits the page. A longer source is drawn as text.
_WIDEST_GRID = 32
_OPEN_SENTENCES = 3


class PairView(View):
    def draw(self, record: Record) -> str:
        target = record["target"]
        sentences = [own for own in record.get("attention", []) if own]
        parts = [written_lead(target if isinstance(target, str) else target[0], record)]
        if not sentences:
            return "".join([*parts, paragraph(record["source"])])

        if sentences[0].get("is_chosen"):
            share = f"{len(sentences[0]['source']):,} of its {len(record['source'].split()):,} words"
            parts.append(paragraph(f"The text is long. The model read it in parts, and chose {share}.", "notice"))
        parts.append(paragraph(_legend(sentences), "note"))
        source = record["source"] if len(sentences) == 1 else ""
        for number, own in enumerate(sentences, 1):
            drawn = _alignment(own, source)
            parts.append(drawn if number <= _OPEN_SENTENCES else folded(join_words(own["target"])[0], drawn))
        return "".join(parts)

    def plain_text(self, record: Record) -> str:
        return str(record["target"])

    def display(self, record: Record) -> list[tuple[str, str]]:
        others = (f"\n  or: {other['target']}" for other in record.get("alternatives", []))
        return [(record["target"], "doubtful" if record.get("doubtful") else ""), ("".join(others), "")]


def written_lead(text: str, record: Record) -> str:
    doubt = paragraph("Doubtful: it scores below the least that was asked for.", "notice")
    return lead(text, record.get("score")) + (doubt if record.get("doubtful") else "")


def _legend(sentences: list[Record]) -> str:
    is_long = [len(own["source"]) > _WIDEST_GRID for own in sentences]
    notes = []
    if not all(is_long):
        notes.append("Each row shows where a written word looked.")
    if any(is_long):
        notes.append("Choose a written word to see, in blue, where it looked.")
    if any(any(own["copied"]) for own in sentences):
        notes.append("Orange words were copied from the source.")
    return " ".join(notes)


def _alignment(attention: Record, source: str) -> str:
    copied = {index for index, is_copy in enumerate(attention["copied"]) if is_copy}
    if len(attention["source"]) <= _WIDEST_GRID:
        return grid(attention["target"], attention["source"], attention["weights"], copied)
    text, offsets = _placed(attention["source"], nfc(source))
    return shaded_text(attention["target"], text, offsets, attention["weights"], copied)


def _placed(words: list[str], source: str) -> tuple[str, list[list[int]]]:
    """The words in their source, which keeps a dialogue's lines. Where they aren't its beginning, they stand alone."""
    offsets = []
    position = 0
    for word in words:
        start = source.find(word, position)
        if start < 0 or source[position:start].strip():
            return join_words(words)
        position = start + len(word)
        offsets.append([start, position])
    return source, offsets
