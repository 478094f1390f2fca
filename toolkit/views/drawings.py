"""The small parts that every drawing is made of."""

from html import escape


def paragraph(text: str, kind: str = "text") -> str:
    return f'<p class="{kind}" dir="auto">{escape(text)}</p>'


def lead(text: str, score: float | None) -> str:
    """An output. Its score stands apart and can't be selected, so that copying the output leaves it behind."""
    beside = "" if score is None else f'<span class="note score">score {score:.0%}</span>'
    return f'<div class="output">{paragraph(text, "lead")}{beside}</div>'


def folded(summary: str, content: str) -> str:
    return f'<details><summary dir="auto">{escape(summary)}</summary>{content}</details>'
