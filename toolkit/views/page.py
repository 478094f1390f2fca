"""How a task's predictions are shown, and the templates that all HTML comes from. They escape every value."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from toolkit.errors import UserError
from toolkit.io.rows import Record

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined  # only now, since `predict` needs none

    templates = Environment(loader=PackageLoader("toolkit.views"), autoescape=True, undefined=StrictUndefined)
    templates.auto_reload = False
    templates.filters["percent"] = "{:.0%}".format
    return templates


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


def drawing(macro: str, *values: Any) -> str:
    """One of the macros in drawings.html."""
    return str(getattr(_templates().get_template("drawings.html").module, macro)(*values))


def paragraph(text: str, kind: str = "text") -> str:
    return drawing("paragraph", text, kind)


def lead(text: str, score: float | None) -> str:
    """An output, with its score beside it."""
    return drawing("lead", text, score)


def folded(summary: str, content: str) -> str:
    return drawing("folded", summary, content)


@dataclass(frozen=True)
class Explanation:
    """A notebook shows this as drawings. `html` is the same as a self-contained page."""

    title: str
    body: str

    @classmethod
    def of(cls, title: str, drawings: Iterable[str]) -> "Explanation":
        return cls(title, drawing("cards", drawings))

    @property
    def html(self) -> str:
        return render("page.html", title=self.title, body=self.body)

    def _repr_html_(self) -> str:
        return f'<style>{render("style.css")}</style><div class="tk">{self.body}</div>'


class View:
    def plain_text(self, record: Record) -> str:
        """A prediction as `--format text` prints it."""
        raise UserError("This task has no --format text. Use --format jsonl.")

    def display(self, record: Record) -> list[tuple[str, str]]:
        """A prediction for a terminal: stretches of text, each with its label or an empty string."""
        return [("  ".join(f"{key}: {value}" for key, value in record.items()), "")]

    def draw(self, record: Record) -> str:
        """A prediction in HTML, with every text escaped."""
        return "".join(paragraph(f"{key}: {value}") for key, value in record.items())
