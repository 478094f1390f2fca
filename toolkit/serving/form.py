"""The page to try a model on."""

import json
import secrets
from base64 import b64encode
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from toolkit.io.records import sample_inputs
from toolkit.model.model import Model
from toolkit.serving.jobs import text_limit
from toolkit.serving.limits import IMAGE_BYTES
from toolkit.task import Task
from toolkit.views.page import render

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'"
_EXAMPLES = 3


def form(model: Model, defaults: Mapping[str, Mapping[str, Any]], needs_token: bool) -> str:
    """The form, with each head's fields, and examples to click."""
    heads = [
        {"name": name, **_head(task, defaults[name]), "textBytes": text_limit(task, defaults[name], drawn=True)}
        for name, task in model.tasks.items()
    ]
    setup = {"heads": heads, "needsToken": needs_token, "imageBytes": IMAGE_BYTES}
    return render("form.html", setup=json.dumps(setup))


def scripted_page(title: str, content: str, script: str) -> tuple[str, str]:
    """The whole page, and the content security policy that lets only its own script run."""
    nonce = secrets.token_urlsafe()
    code = (resources.files("toolkit.serving") / script).read_text("utf-8")
    page = render("page.html", title=title, body=f'{content}<script nonce="{nonce}">{code}</script>')
    return page, f"{_POLICY}; script-src 'nonce-{nonce}'"


def _head(task: Task, defaults: Mapping[str, Any]) -> dict[str, Any]:
    if "documents" in defaults:  # they take the context's place, and the sample's questions aren't about them
        return {"fields": [task.inputs[0]], "image": False, "examples": []}
    examples = [{field: record[field] for field in task.inputs} for record in sample_inputs(task, _EXAMPLES)]
    if not task.schema.reads_text:
        field = task.inputs[0]
        examples = [example | {field: _data_url(example[field])} for example in examples]
    return {"fields": list(task.inputs), "image": not task.schema.reads_text, "examples": examples}


def _data_url(path: str) -> str:
    return "data:image/png;base64," + b64encode(Path(path).read_bytes()).decode()
