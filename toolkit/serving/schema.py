"""The bodies of requests and responses."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from starlette.types import Send

from toolkit.errors import UserError
from toolkit.serving import limits

# In ASCII, so that a lone surrogate can't fail it.
_encode = json.JSONEncoder(separators=(",", ":")).encode
_HEADERS_BY_STATUS = {401: [(b"www-authenticate", b"Bearer")], 503: [(b"retry-after", b"1")]}
Cell = str | None
Table = Annotated[
    dict[str, Cell | list[str]] | list[str | list[Cell] | dict[str, Cell]],
    Field(max_length=limits.ENTRIES),
]
#: The options that are files on the command line, and data in a request.
INLINE_OPTIONS = ("terms", "patterns", "glossary", "documents")


class Reply(NamedTuple):
    status: int
    body: bytes


def json_reply(status: int, content: Mapping[str, Any]) -> Reply:
    return Reply(status, _encode(content).encode())


def problem(status: int, cause: str) -> Reply:
    return json_reply(status, {"detail": cause})


async def send_reply(reply: Reply, send: Send) -> None:
    headers = [(b"content-length", b"%d" % len(reply.body)), (b"content-type", b"application/json")]
    headers += _HEADERS_BY_STATUS.get(reply.status, ())
    await send({"type": "http.response.start", "status": reply.status, "headers": headers})
    await send({"type": "http.response.body", "body": reply.body})


#: Ends a request whose client has gone. Nobody receives it.
GONE = problem(499, "The client has gone.")


class Document(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str
    file: str | None = Field(None, description="the name that answers give as their `file`; it is never opened")


Documents = Annotated[dict[str, str] | list[str | Document], Field(max_length=limits.ENTRIES)]


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    inputs: list[str | dict[str, Any]] = Field(
        max_length=limits.INPUTS, description="texts or records; an image is base64"
    )
    task: str | None = Field(None, description="the head to use, where the model has several")
    min_score: float | None = Field(None, ge=0, le=1, strict=True, description="leave out or mark what is below it")
    terms: Table | None = Field(None, description="taggers: {term: label}, pairs of them, or terms alone")
    patterns: Table | None = Field(None, description="taggers: built-in names, {expression: label}, or pairs of them")
    redact: bool | None = Field(None, strict=True, description="taggers: put [LABEL] in the place of each span")
    glossary: Table | None = Field(None, description="translation: {source term: target term}, or pairs of them")
    documents: Documents | None = Field(None, description="qa: the texts to answer from, alone or by name")
    beam: int | None = Field(None, ge=1, le=16, strict=True)
    n_best: int | None = Field(None, ge=1, le=16, strict=True)
    min_length: int | None = Field(None, ge=0, le=100, strict=True)
    max_length: int | None = Field(None, ge=1, le=500, strict=True)
    length_penalty: float | None = Field(None, ge=0, le=5, strict=True)
    coverage: float | None = Field(None, ge=0, le=20, strict=True)
    no_repeat_ngram: int | None = Field(None, ge=0, le=10, strict=True)
    prune: float | None = Field(None, ge=0, le=100, strict=True)
    passages: int | None = Field(None, ge=1, le=100, strict=True, description="qa: the most to read for a question")
    whole_copies: bool | None = Field(None, strict=True)
    consensus: bool | None = Field(None, strict=True)
    language: str | None = Field(None, max_length=20, description="translation: the source's code")
    document_memory: float | None = Field(None, ge=0, le=20, strict=True)

    @field_validator(*INLINE_OPTIONS, mode="before")
    @classmethod
    def _is_data(cls, value: Any) -> Any:
        if value is not None and not isinstance(value, dict | list):
            raise ValueError("must be the data itself, as an object or a list. Paths and URLs aren't read.")
        return value

    @field_validator("documents")
    @classmethod
    def _as_records(cls, value: Documents | None) -> Documents | None:
        """Further on, a bare string would be taken for a path."""
        if not isinstance(value, list):
            return value
        return [Document(text=item, file=None) if isinstance(item, str) else item for item in value]

    def options(self) -> dict[str, Any]:
        """The prediction's options that the request gives, as plain data."""
        names = self.model_fields_set - {"inputs", "task"}
        return self.model_dump(include=names, exclude_none=True) if names else {}


class Outputs(BaseModel):
    outputs: list[dict[str, Any]]


class Drawing(BaseModel):
    html: str
    texts: list[str] = Field(description="each output as plain text")


class Health(BaseModel):
    status: str
    tasks: list[str]


class Problem(BaseModel):
    detail: str


def parse_question(body: bytes) -> Question:
    try:
        values = json.loads(body)
    except RecursionError:
        raise UserError("The body's JSON is nested too deeply.") from None
    except ValueError as error:
        raise UserError(f"The body is not JSON in UTF-8: {error}.") from None
    if not isinstance(values, dict):
        raise UserError('The body must be a JSON object, such as {"inputs": ["some text"]}.')
    try:
        return Question.model_validate(values)
    except ValidationError as error:
        raise UserError(_cause(error)) from None


def _cause(error: ValidationError) -> str:
    """Where a value may have several shapes, the one that it came closest to says the most."""
    closest = max(error.errors(include_url=False, include_input=False), key=lambda one: len(one["loc"]))
    field, *inside = closest["loc"] or ("body",)
    numbers = "".join(f"[{part}]" for part in inside if isinstance(part, int))
    key = f".{inside[-1]}" if inside and closest["type"] in ("missing", "extra_forbidden") else ""
    return f"{field}{numbers}{key}"[:200] + ": " + closest["msg"].removeprefix("Value error, ")
