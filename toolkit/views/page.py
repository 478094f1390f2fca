"""A self-contained page around drawings."""

from dataclasses import dataclass
from html import escape
from importlib import resources


def asset(package: str, name: str) -> str:
    return (resources.files(package) / name).read_text("utf-8")


def style() -> str:
    return f"<style>{asset('toolkit.views', 'style.css')}</style>"


def card(content: str) -> str:
    return f'<section class="card">{content}</section>'


def page(title: str, body: str) -> str:
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
        f"<title>{escape(title)}</title>{style()}</head>\n"
        f'<body class="tk"><h1>{escape(title)}</h1>\n{body}\n</body></html>'
    )


@dataclass(frozen=True)
class Explanation:
    """A notebook shows this as drawings. `html` is the same as a whole page."""

    title: str
    body: str

    @property
    def html(self) -> str:
        return page(self.title, self.body)

    def _repr_html_(self) -> str:
        return f'{style()}<div class="tk">{self.body}</div>'
