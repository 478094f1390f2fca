"""A response, as it passes from a thread or a process to the event loop."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

# In ASCII, so that a lone surrogate can't fail it.
_encode = json.JSONEncoder(separators=(",", ":")).encode


class Reply(NamedTuple):
    status: int
    body: bytes


def json_reply(status: int, content: Mapping[str, Any]) -> Reply:
    return Reply(status, _encode(content).encode())


def problem(status: int, cause: str) -> Reply:
    return json_reply(status, {"detail": cause})


#: Ends a request whose client has gone. Nobody receives it.
GONE = problem(499, "The client has gone.")
