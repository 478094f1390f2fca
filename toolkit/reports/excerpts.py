"""An input with several outputs, as the reports of `test` and `compare` show it."""

import json
from collections.abc import Mapping

from toolkit.io.rows import Record
from toolkit.task import Task
from toolkit.views.page import paragraph


def excerpt_lines(task: Task, outputs: Mapping[str, Record]) -> list[tuple[str, str]]:
    """The input, and then each output under its name. A tagger's outputs hold the input themselves."""
    if "spans" in task.fields:
        return [(name, task.view.plain_text(record)) for name, record in outputs.items()]
    first = next(iter(outputs.values()))
    given = [(field, str(first[field])) for field in task.inputs]
    return given + [(name, _labels(task, record)) for name, record in outputs.items()]


def _labels(task: Task, record: Record) -> str:
    values = [record[field] for field in task.fields if field in record and field not in task.inputs]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    texts = [item.get("text", item) if isinstance(item, dict) else item for item in items]
    spelled = (text if isinstance(text, str) else json.dumps(text, ensure_ascii=False, default=str) for text in texts)
    return " | ".join(dict.fromkeys(spelled)) or "(none)"


def excerpt_drawings(task: Task, outputs: Mapping[str, Record]) -> list[tuple[str, str]]:
    if "spans" in task.fields:
        return [(name, task.view.draw(record)) for name, record in outputs.items()]
    return [(name, paragraph(text)) for name, text in excerpt_lines(task, outputs)]
