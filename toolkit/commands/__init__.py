"""The command line. Each command is a module with `configure(parser)` and `run(arguments)`."""

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from toolkit.commands.flags import Parser
from toolkit.config.threads import limit_threads
from toolkit.console import log
from toolkit.errors import UserError

COMMANDS = {
    "fit": "train a model and write its folder",
    "pretrain": "train a backbone on raw text, for `fit --init`",
    "test": "score a model on labelled data",
    "predict": "run a model on new inputs",
    "compare": "say whether one model, or file of predictions, beats another",
    "suggest": "choose the inputs that are most worth labelling",
    "convert": "print any supported data file as records",
    "check": "report what is wrong with data, without training",
    "benchmark": "train and score across tasks, and write a report",
    "explain": "draw predictions and attention in an HTML file",
    "export": "write a model folder that runs on ONNX Runtime",
    "serve": "answer over HTTP, with a page to try the model on",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Results in a pipe or file are UTF-8 in any locale. A console shows what it can and spells out the rest.
            piped = stream is sys.stdout and not stream.isatty()
            stream.reconfigure(encoding="utf-8" if piped else None, errors="backslashreplace")
    try:
        with _exiting_in_order():
            status = _run(words)
        sys.stdout.flush()
        return status
    except UserError as error:
        log.error(str(error))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        return 0
    except OSError as error:
        log.error(
            f"{error.filename or 'A file'}: {error.strerror or error}. Check the path, its rights and the free space."
        )
    except KeyboardInterrupt:
        return 130
    return 2


@contextmanager
def _exiting_in_order() -> Iterator[None]:
    """By default these signals end a process on the spot, which leaves its half-written files behind."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    may_handle = threading.current_thread() is threading.main_thread()
    # One that is ignored, as under nohup, stays so.
    handled = [number for number in numbers if may_handle and signal.getsignal(number) == signal.SIG_DFL]
    for number in handled:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)


def _run(words: list[str]) -> int:
    listing = "\n".join(f"  {name:<10} {purpose}" for name, purpose in COMMANDS.items())
    about = "Small, fast GRU/attention models for six NLP tasks."
    top = Parser("toolkit", about, f"commands:\n{listing}", is_command=False)
    top.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of those below; each has its own --help")
    name = top.parse_args(words[:1] or ["--help"]).command
    parser = Parser(f"toolkit {name}", COMMANDS[name].capitalize() + ".")
    _limit_threads(parser.prog, words[1:])
    command = import_module(f"toolkit.commands.{name}")
    command.configure(parser)
    flags = parser.parse(words[1:])
    flags.pop("threads", None)
    return int(command.run(flags) or 0)


def _limit_threads(prog: str, words: list[str]) -> None:
    """Before the command is imported, since NumPy starts its threads as it loads."""
    asked, _ = Parser(prog, "").parse_known_args([word for word in words if word not in ("-h", "--help")])
    if "threads" not in asked:
        return
    if asked.threads < 1:
        raise UserError(f"--threads is {asked.threads}. It must be at least 1.")
    limit_threads(min(asked.threads, os.cpu_count() or 1))
