"""The routes. docs/serving.md lists the limits below; change both together."""

import json
import secrets
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable
from functools import cache
from html import escape
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, ConfigDict, Field

from toolkit.data.formats.json_files import too_deep
from toolkit.data.reading import sample_inputs
from toolkit.data.rows import Record
from toolkit.errors import BadRecord, UserError
from toolkit.model.model import Model
from toolkit.serving.batcher import Batcher, Full
from toolkit.views.page import asset, page

BODY_BYTES = 16_000_000
INPUTS = 1000
QUEUE_TOKENS = 500_000
DRAWN_TOKENS = 10_000
IMAGE_TOKENS = 2000
# A token is taken as four bytes of text. Searching costs far more for each than tagging does.
SEARCH_FACTOR = 5
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'"


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    inputs: list[str | dict[str, Any]] = Field(max_length=INPUTS, description="texts or records; an image is base64")
    task: str | None = Field(None, description="the head to use, where the model has several")
    beam: int | None = Field(None, ge=1, le=16, strict=True)
    n_best: int | None = Field(None, ge=1, le=16, strict=True)
    min_length: int | None = Field(None, ge=0, le=100, strict=True)
    max_length: int | None = Field(None, ge=1, le=500, strict=True)
    length_penalty: float | None = Field(None, ge=0, le=5, strict=True)
    no_repeat_ngram: int | None = Field(None, ge=0, le=10, strict=True)
    prune: float | None = Field(None, ge=0, le=100, strict=True)


class Outputs(BaseModel):
    outputs: list[dict[str, Any]]


class Drawing(BaseModel):
    html: str


class Health(BaseModel):
    status: str
    tasks: list[str]


class Problem(BaseModel):
    detail: str


class _Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":")).encode()  # in ASCII, so that a lone surrogate can't fail it


class _BodyLimit:
    """Refuses a body once it is past the limit, whatever its Content-Length says."""

    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self._app = app

    async def __call__(self, scope: Any, receive: Callable[[], Awaitable[Any]], send: Any) -> None:
        size = 0

        async def counted() -> Any:
            nonlocal size
            declared = int(dict(scope.get("headers", ())).get(b"content-length", 0))
            message = await receive() if declared <= BODY_BYTES else {}
            size += len(message.get("body", b""))
            if max(size, declared) > BODY_BYTES:
                raise HTTPException(413, f"The body is over the limit of {BODY_BYTES:,} bytes. Send less at a time.")
            return message

        await self._app(scope, counted, send)


def _checked(model: Model, name: str, inputs: list[str | Record]) -> list[Record]:
    task, records = model.tasks[name], []
    for number, item in enumerate(inputs, 1):
        try:
            record: Record = {task.inputs[0]: item} if isinstance(item, str) else item
            if too_deep(record):
                raise BadRecord("it is nested too deeply.")
            json.dumps(record, allow_nan=False)
            if not task.schema.reads_text:  # only ever bytes, so that no request can name a file of the server's
                record = record | {task.inputs[0]: _uploaded(record.get(task.inputs[0]))}
            records.append(model.input(record, name))
        except ValueError as error:
            raise UserError(f"Input {number}: {error}") from None
    return records


def _uploaded(value: object) -> bytes:
    try:
        if isinstance(value, str):
            return b64decode("".join(value.rpartition(";base64,")[2].split()), validate=True)
    except ValueError:
        pass
    raise BadRecord("an image must be its file's content in base64. Paths and URLs aren't read.")


def create_app(model: Model, token: str | None = None, queue_tokens: int = QUEUE_TOKENS) -> FastAPI:
    # The interactive docs pages load their scripts from the internet.
    app = FastAPI(title="gru-toolkit", version="1", docs_url=None, redoc_url=None, default_response_class=_Json)
    app.add_middleware(_BodyLimit)
    batcher = Batcher(model, queue_tokens)
    form = cache(lambda: _form(model, needs_token=bool(token)))

    async def authorize(
        given: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
    ) -> None:
        if not (given and token and secrets.compare_digest(given.credentials.encode(), token.encode())):
            raise HTTPException(
                401, "This server needs its token, as Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"}
            )

    guarded: dict[str, Any] = {
        "dependencies": [Depends(authorize)] if token else [],
        "responses": {status: {"model": Problem} for status in (400, 401, 413, 422, 503)},
    }

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return _Json({"detail": f"{'.'.join(map(str, first['loc']))[:200]}: {first['msg']}"}, 422)

    @app.exception_handler(UserError)
    async def refused(_: Request, error: UserError) -> Response:
        return _Json({"detail": str(error)}, 422)

    async def answer(question: Question, most_tokens: int, **extra: bool) -> tuple[str, list[Record]]:
        name = model.head(question.task)
        task, settings = model.tasks[name], question.model_dump(exclude={"inputs", "task"}, exclude_none=True)
        search = getattr(model.configured(name, settings).settings, "search", None)
        if task.schema.reads_text:
            records = _checked(model, name, question.inputs)
            tokens = sum(len(record[field].encode()) // 4 + 1 for record in records for field in task.inputs)
            tokens *= SEARCH_FACTOR * max(search.beam, search.n_best) if search else 1
        else:
            records, tokens = [], IMAGE_TOKENS * len(question.inputs)
        if tokens > most_tokens:
            raise HTTPException(
                413, f"The request counts as {tokens:,} tokens, and the limit is {most_tokens:,}. Send less at a time."
            )
        try:
            if not task.schema.reads_text:  # decoding images would hold up the event loop
                records = await run_in_threadpool(_checked, model, name, question.inputs)
            return name, await batcher.predict(records, name, settings | extra, tokens)
        except Full:
            raise HTTPException(503, "The queue is full. Try again in a moment.", {"Retry-After": "1"}) from None

    @app.post("/predict", response_model=Outputs, **guarded)
    async def predict(question: Question) -> Response:
        """One record for each input, in order. An uploaded image isn't sent back."""
        _, outputs = await answer(question, queue_tokens)
        return _Json({"outputs": [{k: v for k, v in record.items() if not isinstance(v, bytes)} for record in outputs]})

    @app.post("/explain", response_model=Drawing, **guarded)
    async def explain(question: Question) -> Response:
        """The predictions and their attention, drawn as HTML."""
        name, outputs = await answer(question, min(DRAWN_TOKENS * SEARCH_FACTOR, queue_tokens), explain=True)
        return _Json({"html": (await run_in_threadpool(model.drawn, outputs, name)).body})

    @app.get("/health")
    async def health() -> Health:
        return Health(status="ok", tasks=list(model.tasks))

    @app.get("/", response_class=HTMLResponse)
    def home() -> Response:
        nonce = secrets.token_urlsafe()
        policy = f"{_POLICY}; script-src 'nonce-{nonce}'"
        script = f'<script nonce="{nonce}">{asset("toolkit.serving", "form.js")}</script>'
        return HTMLResponse(page("Try the model", form() + script), headers={"Content-Security-Policy": policy})

    return app


def _form(model: Model, needs_token: bool) -> str:
    """The page's form, with each head's fields, and examples to click."""
    heads = {}
    for name, task in model.tasks.items():
        examples = [{field: record[field] for field in task.inputs} for record in sample_inputs(task, 3)]
        if not task.schema.reads_text:
            examples = [
                {k: "data:image/png;base64," + b64encode(Path(v).read_bytes()).decode() for k, v in one.items()}
                for one in examples
            ]
        heads[name] = {"fields": list(task.inputs), "image": not task.schema.reads_text, "examples": examples}
    setup = escape(json.dumps({"heads": heads, "needsToken": needs_token}))
    return asset("toolkit.serving", "form.html").replace("$SETUP", setup)
