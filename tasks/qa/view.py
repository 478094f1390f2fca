"""An answer, with the question's attention over the context."""

from toolkit.io.rows import Record
from toolkit.views.attention import shaded_text
from toolkit.views.page import View, lead, paragraph


class QaView(View):
    def draw(self, record: Record) -> str:
        declined = {"text": "No answer", "start": 0, "end": 0, "score": record.get("score")}
        answer: Record = record["answers"][0] if record["answers"] else declined
        parts = [paragraph(record["question"]), lead(answer["text"], answer.get("score"))]
        if record.get("truncated"):
            parts.insert(0, paragraph("The question was cut short, as it is longer than the model reads.", "notice"))
        if "file" in answer:
            parts.append(paragraph(f"From {answer['file']}", "note"))
        if attention := record.get("attention"):
            # From documents, the text that was read is a passage, and the answer's offsets count from its file's start.
            context = attention["context"] if "context" in attention else record["context"]
            offset = attention.get("offset", 0)
            underlined = range(answer["start"] - offset, answer["end"] - offset)
            parts.append(paragraph("Choose a word of the question to see, in blue, where it looked.", "note"))
            parts.append(
                shaded_text(attention["question"], context, attention["words"], attention["weights"], (), underlined)
            )
        return "".join(parts)

    def plain_text(self, record: Record) -> str:
        return record["answers"][0]["text"] if record["answers"] else ""

    def display(self, record: Record) -> list[tuple[str, str]]:
        stretches = [(record["question"] + "  ", "")]
        for answer in record["answers"]:
            stretches.append((answer["text"], f"{answer['score']:.2f}"))
            if "file" in answer:
                stretches.append((f"  {answer['file']}", ""))
        if not record["answers"]:
            stretches.append(("no answer", f"{record['score']:.2f}" if "score" in record else ""))
        for other in record.get("alternatives", []):
            stretches.append((f"\n  or: {other['text']} [{other['score']:.2f}]", ""))
        return stretches
