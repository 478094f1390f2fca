"""What any server of ours checks before it answers, and what it keeps to itself."""

import re
import secrets
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from ipaddress import ip_address
from os.path import abspath
from pathlib import Path
from typing import NamedTuple

from starlette.types import Receive

from toolkit.errors import UserError, shorten
from toolkit.serving.limits import BODY_BYTES, IMAGE_BYTES, MEGABYTE

Headers = Mapping[bytes, bytes]
_SITE = re.compile(r"(?:https?://)?(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+))(?::(?P<port>[0-9]+))?/?")


class Refused(Exception):
    """A request that gets this status, and the message as its cause."""

    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


class Guard:
    """Who may use a server. `allowed_hosts` are its names beside localhost, such as a proxy's."""

    def __init__(self, token: str | None = None, allowed_hosts: Iterable[str] = (), on_loopback: bool = True) -> None:
        self.needs_token = bool(token)
        self._token = (token or "").encode()
        self._allowed = set(map(_allowed_name, allowed_hosts))
        self._on_loopback = on_loopback

    def check_site(self, headers: Headers) -> None:
        """For every route. A web page can point its own name at this machine, and its browser then lets it read."""
        if not self._on_loopback and not self._allowed:  # nothing tells which names the network has for us
            return
        host = headers.get(b"host", b"localhost").decode("latin-1")  # a browser always sends one
        asked = _site(host)
        if not asked or not self._is_own(asked.name):
            raise Refused(403, f"This server doesn't answer to {shorten(host)}. {_remedy(asked)}")
        if b"origin" in headers:
            origin = headers[b"origin"].decode("latin-1")
            asking = _site(origin)
            if not asking or not (asking == asked or asking.name in self._allowed):
                raise Refused(403, f"This server doesn't answer pages of {shorten(origin)}. {_remedy(asking)}")

    def check_token(self, headers: Headers) -> None:
        if not self.needs_token:
            return
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not given.strip():
            raise Refused(401, "This server needs its token, as Authorization: Bearer TOKEN.")
        if not secrets.compare_digest(given.strip(), self._token):
            raise Refused(401, "The token is wrong. Use the one in the server's TOOLKIT_TOKEN.")

    def _is_own(self, name: str) -> bool:
        if name == "localhost" or name in self._allowed:
            return True
        try:
            address = ip_address(name)  # unlike a name, it can't be pointed elsewhere
        except ValueError:
            return False
        return address.is_loopback or not self._on_loopback


class _Site(NamedTuple):
    name: str
    port: str | None


def _site(text: str) -> _Site | None:
    """From a Host or an Origin. `null` is the origin of a local file or a sandboxed frame."""
    match = _SITE.fullmatch(text.lower())
    if not match or text == "null":
        return None
    return _Site(match["ipv6"] or match["name"].removesuffix("."), match["port"])


def _allowed_name(given: str) -> str:
    with suppress(ValueError):
        return str(ip_address(given))
    with suppress(UnicodeError):
        if site := _site(given.encode("idna").decode()):
            return site.name
    raise UserError(f"--allow-host takes whole host names, such as nlp.example.org, and not {shorten(given)}.")


def _remedy(site: _Site | None) -> str:
    if site is None:
        return "Open the address that it printed when it started."
    return f"If that name is yours, start the server with --allow-host {site.name[:253]}"


async def json_body(headers: Headers, receive: Receive) -> bytes | None:
    """None if the client goes away. It is refused once it is past the limit, whatever length was declared."""
    declared = int(headers.get(b"content-length", 0))
    parts: list[bytes] = []
    size = 0
    while max(size, declared) <= BODY_BYTES:
        message = await receive()
        if message["type"] == "http.disconnect":
            return None
        parts.append(message.get("body", b""))
        size += len(parts[-1])
        if size <= BODY_BYTES and not message.get("more_body"):
            _require_json(headers.get(b"content-type", b""))
            return b"".join(parts)
    raise Refused(
        413,
        f"The request is over the limit of {BODY_BYTES // MEGABYTE} megabytes, which is "
        f"{IMAGE_BYTES // MEGABYTE} megabytes of image files in base64. Send less at a time.",
    )


def _require_json(content_type: bytes) -> None:
    """Another site's page can post other types to this server without the browser asking it first."""
    kind = content_type.partition(b";")[0].strip().lower()
    if not (kind.startswith(b"application/") and kind.endswith((b"/json", b"+json"))):
        raise Refused(422, "The body must be JSON, with the header Content-Type: application/json.")


def public_names(files: Iterable[str], served: Sequence[str]) -> dict[str, str]:
    """What a client is told of each file: its place in the `served` files and folders, and not on this machine."""
    roots = list(dict.fromkeys(map(_absolute, served)))
    titles = {roots[0]: Path()} if len(roots) == 1 and roots[0].is_dir() else _distinct_endings(roots)
    names = {}
    for file in files:
        path = _absolute(file)
        root = next(holder for holder in (path, *path.parents) if holder in titles)
        names[file] = (titles[root] / path.relative_to(root)).as_posix()
    return names


def _absolute(path: str) -> Path:
    """Without `..`, and with links left as they are, since a link's target may lie outside what is served."""
    return Path(abspath(path))  # noqa: PTH100


def _distinct_endings(paths: list[Path]) -> dict[Path, Path]:
    """Each path's last part or, where several have that, as many parts as tell them apart."""
    parts = {path: (re.sub(r"\W", "", path.drive), *path.parts[1:]) for path in paths}
    counts = Counter(own[start:] for own in parts.values() for start in range(len(own)))
    endings = {}
    for path, own in parts.items():
        shortest_first = (own[start:] for start in reversed(range(len(own))))
        endings[path] = Path(*next((ending for ending in shortest_first if counts[ending] == 1), own))
    return endings
