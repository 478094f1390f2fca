"""Predictions as Label Studio and doccano import them."""

from collections.abc import Iterable
from os.path import relpath
from pathlib import Path
from urllib.parse import quote
from xml.sax.saxutils import quoteattr

from toolkit.errors import UserError
from toolkit.io.formats.annotations import LOCAL_FILES
from toolkit.io.rows import Record, free_name
from toolkit.task import Task

_ANSWER = "ANSWER"
#: The field that is annotated, with the input that it is about.
_SUBJECTS = {"spans": "text", "answers": "context", "target": "source", "captions": "image", "label": "text"}


def annotated_field(task: Task, tool: str) -> str:
    field = next((name for name, subject in _SUBJECTS.items() if {name, subject} <= task.fields.keys()), None)
    if field is None:
        raise UserError(
            f"--to {tool} knows spans, answers, labels and written texts, and this task has none. Use --to jsonl."
        )
    if tool == "doccano" and field == "captions":
        raise UserError("doccano imports images without their captions. Use --to label-studio or --to jsonl.")
    return field


def _control(field: str) -> str:
    """For spans, the name that Label Studio's own template for named entities has."""
    return "label" if field == "spans" else field


def _texts(prediction: Record, field: str) -> list[str]:
    """What was written, or the labels that were chosen."""
    written = prediction.get("labels", prediction.get(field))
    return [text for text in (written if isinstance(written, list) else [written]) if text]


def label_studio_task(record: Record, prediction: Record, field: str, model: str) -> Record:
    """Label Studio counts code points, as we do."""
    data = {key: value for key, value in record.items() if key != "words"}
    if field == "captions":
        data["image"] = LOCAL_FILES + quote(_from_working_folder(data["image"]).as_posix())
    link = {"from_name": _control(field), "to_name": _SUBJECTS[field]}
    if field in ("spans", "answers"):
        results = [
            link | {"id": f"r{number}", "type": "labels", "value": _region(span), "score": span.get("score", 1.0)}
            for number, span in enumerate(prediction[field], 1)
        ]
    elif field == "label":
        results = [link | {"id": "r1", "type": "choices", "value": {"choices": _texts(prediction, field)}}]
    else:
        results = [link | {"id": "r1", "type": "textarea", "value": {"text": _texts(prediction, field)}}]
    return {"data": data, "predictions": [{"model_version": model, "result": results}]}


def _from_working_folder(image: str) -> Path:
    try:
        return Path(relpath(image))
    except ValueError:  # Windows has no relative path from one drive to another
        return Path(image).absolute()


def _region(span: Record) -> Record:
    return {key: span[key] for key in ("start", "end", "text")} | {"labels": [span.get("label", _ANSWER)]}


def label_studio_config(field: str, labels: Iterable[str]) -> str:
    """The labeling interface whose names the tasks use."""
    subject = _SUBJECTS[field]
    shown = f'<{"Image" if field == "captions" else "Text"} name="{subject}" value="${subject}"/>'
    link = f'name="{_control(field)}" toName="{subject}"'
    if field == "label":
        choices = "".join(f"<Choice value={quoteattr(label)}/>" for label in labels)
        return f'<View>{shown}<Choices {link} choice="multiple">{choices}</Choices></View>'
    if field not in ("spans", "answers"):
        return f'<View>{shown}<TextArea {link} editable="true" rows="3"/></View>'
    question = '<Text name="question" value="$question"/>' if field == "answers" else ""
    choices = "".join(f"<Label value={quoteattr(label)}/>" for label in ([_ANSWER] if question else labels))
    return f"<View>{question}<Labels {link}>{choices}</Labels>{shown}</View>"


def doccano_example(record: Record, prediction: Record, field: str) -> Record:
    """doccano counts UTF-16 units. It shows the other keys as an example's metadata, and exports them again."""
    text = record[_SUBJECTS[field]]
    others = {key: value for key, value in record.items() if key not in (_SUBJECTS[field], "words")}
    others = {free_name(key, record) if key in ("text", "label") else key: value for key, value in others.items()}
    if field in ("target", "label"):
        return {"text": text, "label": _texts(prediction, field)} | others
    spans = [
        [_utf16_length(text[: span["start"]]), _utf16_length(text[: span["end"]]), span.get("label", _ANSWER)]
        for span in prediction[field]
    ]
    return {"text": text, "label": spans} | others


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2
