"""Tagged text, on a page and on a terminal."""

from toolkit.data.rows import Record
from toolkit.views.drawings import marked_text
from toolkit.views.view import View


class TaggingView(View):
    def draw(self, record: Record) -> str:
        return marked_text(record["text"], record["spans"])

    def plain_text(self, record: Record) -> str:
        return "".join(f"[{text}]({label})" if label else text for text, label in self.display(record))

    def display(self, record: Record) -> list[tuple[str, str]]:
        text, stretches, position = record["text"], [], 0
        for found in record["spans"]:
            stretches += [(text[position : found["start"]], ""), (found["text"], found["label"])]
            position = found["end"]
        return [*stretches, (text[position:], "")]
