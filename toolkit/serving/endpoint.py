"""`POST /predict` and `/explain`, in plain ASGI: FastAPI's layers cost several times what tagging a sentence does."""

import asyncio
import secrets
from collections.abc import Mapping
from typing import Any

from starlette.types import Receive, Scope, Send

from toolkit.errors import UserError
from toolkit.model.model import Model
from toolkit.serving.jobs import Job, TooLarge, new_job
from toolkit.serving.lanes import Full, Lanes
from toolkit.serving.limits import BODY_BYTES, IMAGE_BYTES, MEGABYTE
from toolkit.serving.replies import GONE, Reply, problem
from toolkit.serving.schema import parse_question

PATHS = ("/predict", "/explain")
_HEADERS_BY_STATUS = {401: [(b"www-authenticate", b"Bearer")], 503: [(b"retry-after", b"1")]}


class Endpoint:
    def __init__(
        self, model: Model, defaults: Mapping[str, Mapping[str, Any]], token: str | None, lanes: Lanes
    ) -> None:
        self._model = model
        self._defaults = defaults
        self._token = (token or "").encode()
        self._lanes = lanes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            status, body = await self._reply(scope, receive)
        except UserError as error:
            status, body = problem(422, str(error))
        except TooLarge as error:
            status, body = problem(413, str(error))
        except Full:
            status, body = problem(503, "The queue is full. Try again in a moment.")
        headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]
        headers += _HEADERS_BY_STATUS.get(status, ())
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _reply(self, scope: Scope, receive: Receive) -> Reply:
        headers = dict(scope["headers"])
        if self._token and (cause := _unauthorized(headers.get(b"authorization", b""), self._token)):
            return problem(401, cause)
        body = await _body(receive, int(headers.get(b"content-length", 0)))
        if body is None:
            return GONE
        _require_json(headers.get(b"content-type", b""))
        question = parse_question(body)
        name = self._model.head(question.task)
        drawn = scope["path"] == "/explain"
        job = new_job(question, len(body), name, self._model.tasks[name], self._defaults[name], drawn)
        return await self._unless_gone(job, receive)

    async def _unless_gone(self, job: Job, receive: Receive) -> Reply:
        lane = self._lanes.of(job)
        reply = lane.submit(job)

        async def watch() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            if not reply.done():
                reply.set_result(GONE)

        watching = asyncio.create_task(watch())
        try:
            return await reply
        finally:
            watching.cancel()
            lane.abandon(job)


def _unauthorized(header: bytes, token: bytes) -> str | None:
    scheme, _, given = header.partition(b" ")
    if scheme.lower() != b"bearer" or not given.strip():
        return "This server needs its token, as Authorization: Bearer TOKEN."
    if not secrets.compare_digest(given.strip(), token):
        return "The token is wrong. Use the one in the server's TOOLKIT_TOKEN."
    return None


async def _body(receive: Receive, declared: int) -> bytes | None:
    """None if the client goes away. It is refused once it is past the limit, whatever length was declared."""
    parts: list[bytes] = []
    size = 0
    while max(size, declared) <= BODY_BYTES:
        message = await receive()
        if message["type"] == "http.disconnect":
            return None
        parts.append(message.get("body", b""))
        size += len(parts[-1])
        if size <= BODY_BYTES and not message.get("more_body"):
            return b"".join(parts)
    raise TooLarge(
        f"The request is over the limit of {BODY_BYTES // MEGABYTE} megabytes, which is "
        f"{IMAGE_BYTES // MEGABYTE} megabytes of image files in base64. Send less at a time."
    )


def _require_json(content_type: bytes) -> None:
    """Another site's page can post other types to this server without the browser asking it first."""
    kind = content_type.partition(b";")[0].strip().lower()
    if not (kind.startswith(b"application/") and kind.endswith((b"/json", b"+json"))):
        raise UserError("The body must be JSON, with the header Content-Type: application/json.")
