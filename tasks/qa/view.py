"""An answer, with the question's attention over the context."""

import numpy as np

from toolkit.data.rows import Record
from toolkit.views.drawings import folded, grid, heated_text, lead, paragraph
from toolkit.views.view import View


class QaView(View):
    def draw(self, record: Record) -> str:
        declined: Record = record | {"text": "No answer", "start": 0, "end": 0}
        answer = record["answers"][0] if record["answers"] else declined
        parts = [paragraph(record["question"]), lead(answer["text"], answer["score"])]
        if attention := record.get("attention"):
            context, offsets, weights = record["context"], attention["words"], attention["weights"]
            words = [context[start:end] for start, end in offsets]
            parts += [
                heated_text(context, offsets, np.mean(weights, 0), range(answer["start"], answer["end"])),
                paragraph("Blue is the question's attention over the context.", "note"),
                folded("For each word of the question", grid(attention["question"], words, weights)),
            ]
        return "".join(parts)

    def plain_text(self, record: Record) -> str:
        return record["answers"][0]["text"] if record["answers"] else ""

    def display(self, record: Record) -> list[tuple[str, str]]:
        shown = [(answer["text"], f"{answer['score']:.2f}") for answer in record["answers"]]
        others = [(f"\n  or: {other['text']} [{other['score']:.2f}]", "") for other in record.get("alternatives", [])]
        return [(record["question"] + "  ", ""), *(shown or [("no answer", f"{record['score']:.2f}")]), *others]
