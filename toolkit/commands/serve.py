import ipaddress
import os
import signal
import socket
from importlib.util import find_spec

from toolkit.commands.flags import Flags, Parser
from toolkit.commands.options import add_model, open_model
from toolkit.console import log
from toolkit.errors import UserError


def configure(parser: Parser) -> None:
    add_model(parser)
    parser.add_argument("--port", type=int, metavar="N", help="0 takes any free port (8000)")
    parser.add_argument("--host", help="the address to listen on (127.0.0.1)")
    parser.epilog = "If TOOLKIT_TOKEN is set, predictions need it as a bearer token."


def run(flags: Flags) -> None:
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise UserError('Serving needs FastAPI and uvicorn. In the toolkit\'s folder, run: pip install ".[serve]"')
    import uvicorn

    from toolkit.serving.app import create_app

    model, token = open_model(flags), os.environ.get("TOOLKIT_TOKEN")
    model.head(next(iter(model.tasks), None))
    host, port = flags.get("host", "127.0.0.1"), flags.get("port", 8000)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise UserError(f"Can't listen on {host}, port {port} ({error}). Choose another --port or --host.") from None
    # A response is two writes, and the second would wait 40 ms for the client to acknowledge the first.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address, port = listener.getsockname()[:2]
    if not token and not ipaddress.ip_address(address).is_loopback:
        log.warning("Anyone who can reach this machine can use the model. Set TOOLKIT_TOKEN to require a token.")
    server = uvicorn.Server(uvicorn.Config(create_app(model, token), log_level="warning", access_log=False))
    # uvicorn finishes what is in flight and then raises the signal again, which should end the process quietly.
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    log.info(f"Serving {', '.join(model.tasks)} at http://{f'[{address}]' if ':' in address else address}:{port}/")
    server.run([listener])
