import ipaddress
import os
import socket
from importlib.util import find_spec
from typing import Any

from toolkit.commands.flags import Flags, Parser
from toolkit.commands.options import add_model, add_prediction_settings, open_model, prediction_settings
from toolkit.config.groups import ReadOptions
from toolkit.config.settings import flag
from toolkit.console import log
from toolkit.errors import UserError
from toolkit.model.model import Model


def configure(parser: Parser) -> None:
    add_model(parser)
    parser.add_argument("--port", type=int, metavar="N", help="0 takes any free port (8000)")
    parser.add_argument("--host", help="the address to listen on (127.0.0.1)")
    add_prediction_settings(parser)
    parser.add_settings(ReadOptions, "reading --terms, --glossary and --documents", only=("encoding",))
    parser.epilog = (
        "The prediction's options hold for each request that doesn't give its own.\n"
        "If TOOLKIT_TOKEN is set, predictions need it as a bearer token."
    )


def run(flags: Flags) -> None:
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise UserError('Serving needs FastAPI and uvicorn. In the toolkit\'s folder, run: pip install ".[serve]"')
    from toolkit.serving.app import create_app
    from toolkit.serving.server import new_server

    model = open_model(flags)
    model.head(next(iter(model.tasks), None))
    token = os.environ.get("TOOLKIT_TOKEN")
    app = create_app(model, token, _by_head(prediction_settings(flags), model))

    listener = _listen(flags.get("host", "127.0.0.1"), flags.get("port", 8000))
    address, port = listener.getsockname()[:2]
    if not token and not ipaddress.ip_address(address).is_loopback:
        log.warning("Anyone who can reach this machine can use the model. Set TOOLKIT_TOKEN to require a token.")
    server = new_server(app)
    host = f"[{address}]" if ":" in address else address
    log.info(f"Serving {', '.join(model.tasks)} at http://{host}:{port}/")
    server.run([listener])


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
