"""Tables, and an input with several outputs, as the reports of `test` and `compare` show them."""

import json
from collections.abc import Mapping, Sequence
from html import escape

from toolkit.data.rows import Record
from toolkit.task import Task
from toolkit.views.drawings import paragraph

STYLE = """<style>
.tk .excerpt { display: grid; grid-template-columns: 5rem minmax(0, 1fr); gap: 0 .6rem; align-items: baseline;
  border-top: 1px solid var(--line); padding: .5rem 0; }
.tk .excerpt p { margin: .1rem 0; }
.tk .excerpt > div { max-height: 18rem; overflow-y: auto; }
.tk .results td { white-space: nowrap; }
</style>"""


def html_table(rows: Sequence[Sequence[object]]) -> str:
    """The first row is the header."""
    lines = []
    for index, row in enumerate(rows):
        tag = "td" if index else "th"
        texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell).strip() for cell in row)
        lines.append("<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>")
    return f'<div class="scroll"><table class="results">{"".join(lines)}</table></div>'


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


def html_excerpt(task: Task, outputs: Mapping[str, Record]) -> str:
    if "spans" in task.fields:
        drawn = [(name, task.view.draw(record)) for name, record in outputs.items()]
    else:
        drawn = [(name, paragraph(text)) for name, text in excerpt_lines(task, outputs)]
    cells = (f"{paragraph(name, 'note')}<div>{drawing}</div>" for name, drawing in drawn)
    return f'<div class="excerpt">{"".join(cells)}</div>'
