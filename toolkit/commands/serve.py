import ipaddress
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import TYPE_CHECKING, Any

from toolkit.commands.flags import Flags, Parser
from toolkit.commands.options import add_model, add_prediction_settings, open_model, prediction_settings
from toolkit.config.groups import ReadOptions
from toolkit.config.settings import flag
from toolkit.console import log
from toolkit.data.retrieval import Documents
from toolkit.errors import UserError
from toolkit.model.model import Model

if TYPE_CHECKING:
    from toolkit.serving.guards import Guard


def configure(parser: Parser) -> None:
    parser.example = "toolkit serve runs/mine --port 8000"
    add_model(parser)
    add_listening(parser)
    add_prediction_settings(parser)
    parser.add_settings(ReadOptions, "reading --terms, --patterns, --glossary and --documents", only=("encoding",))
    parser.epilog = (
        "The prediction's options hold for each request that doesn't give its own.\n"
        "If TOOLKIT_TOKEN is set, predictions need it as a bearer token."
    )


def run(flags: Flags) -> None:
    from toolkit.serving.app import create_app, new_server

    model = open_model(flags)
    model.head(next(iter(model.tasks), None))
    settings = prediction_settings(flags)
    if "documents" in settings:
        settings["documents"] = _with_public_names(settings["documents"], flags["documents"])
    defaults = _by_head(settings, model)

    with listening(flags, "use the model") as (listener, guard, url):
        server = new_server(create_app(model, guard, defaults))
        log.info(f"Serving {', '.join(model.tasks)} at {url}")
        server.run([listener])


def add_listening(parser: Parser) -> None:
    parser.add_argument("--port", type=int, metavar="N", help="0 takes any free port (8000)")
    parser.add_argument("--host", help="the address to listen on (127.0.0.1)")
    parser.add_argument(
        "--allow-host", nargs="+", action="extend", metavar="NAME", help="answer to these names too, such as a proxy's"
    )


@contextmanager
def listening(flags: Flags, exposed: str) -> Iterator[tuple[socket.socket, "Guard", str]]:
    """The socket, its guard and its URL. `exposed` says what anyone who reaches it can do."""
    from toolkit.serving.guards import Guard

    host = flags.get("host", "127.0.0.1")
    with _listen(host, flags.get("port", 8000)) as listener:
        address, port = listener.getsockname()[:2]
        on_loopback = ipaddress.ip_address(address).is_loopback
        names = flags.get("allow_host", [])
        if host not in ("", "localhost", address) and (on_loopback or names):
            names = [*names, host]
        guard = Guard(os.environ.get("TOOLKIT_TOKEN"), names, on_loopback)
        if not guard.needs_token and not on_loopback:
            log.warning(f"Anyone who can reach this machine can {exposed}. Set TOOLKIT_TOKEN to require a token.")
        shown = f"[{address}]" if ":" in address else address
        yield listener, guard, f"http://{shown}:{port}/"


def _with_public_names(documents: Documents, served: list[str]) -> Documents:
    from toolkit.serving.guards import public_names

    names = public_names({excerpt.file for excerpt in documents.excerpts}, served)
    renamed = copy(documents)
    renamed.excerpts = [excerpt._replace(file=names[excerpt.file]) for excerpt in documents.excerpts]
    return renamed


def _by_head(settings: dict[str, Any], model: Model) -> dict[str, dict[str, Any]]:
    """Each head gets the settings that it takes."""
    by_head = {name: {key: settings[key] for key in model.options(name) if key in settings} for name in model.tasks}
    for key in settings:
        if not any(key in own for own in by_head.values()):
            raise UserError(f"{flag(key)} doesn't apply to {', '.join(model.tasks)}. Leave it out.")
    for name, own in by_head.items():
        task = model.configured(name, own)
        if own and task.schema.reads_text:
            # A list that doesn't suit the model fails now, and a long one is compiled before any request waits for it.
            model.predict([dict.fromkeys(task.inputs, "a")], name, **own)
    return by_head


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise UserError(f"Can't listen on {host}, port {port} ({error}). Choose another --port or --host.") from None
    # A response is two writes, and the second would wait 40 ms for the client to acknowledge the first.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
