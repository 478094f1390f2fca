"""An answer, with the question's attention over the context."""

import numpy as np

from toolkit.data.rows import Record
from toolkit.views.drawings import folded, grid, heated_text, lead, paragraph


def draw_answer(record: Record) -> str:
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
