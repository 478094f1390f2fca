"""How a task's predictions are shown."""

from toolkit.data.rows import Record
from toolkit.errors import UserError
from toolkit.views.drawings import paragraph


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
