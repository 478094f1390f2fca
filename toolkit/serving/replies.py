"""A response, as it passes from a thread or a process to the event loop."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from starlette.types import Send

# In ASCII, so that a lone surrogate can't fail it.
_encode = json.JSONEncoder(separators=(",", ":")).encode
_HEADERS_BY_STATUS = {401: [(b"www-authenticate", b"Bearer")], 503: [(b"retry-after", b"1")]}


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
