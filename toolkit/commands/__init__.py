"""The command line. Each command is a module with `configure(parser)` and `run(arguments)`."""

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from itertools import pairwise
from textwrap import indent

from toolkit.commands.flags import Parser
from toolkit.config.process import limit_threads
from toolkit.config.version import VERSION
from toolkit.console import log
from toolkit.errors import UserError

COMMANDS = {
    "fit": "train a model and write its folder",
    "pretrain": "train a backbone on raw text, for `fit --init`",
    "test": "score a model on labelled data",
    "predict": "run a model on new inputs",
    "compare": "say whether one model, or file of predictions, beats another",
    "suggest": "choose the inputs that are most worth labelling",
    "label": "label texts on a page, while a model learns from them",
    "convert": "print any supported data file as records",
    "check": "report what is wrong with data, without training",
    "benchmark": "train and score across tasks, and write a report",
    "explain": "draw predictions and attention in an HTML file",
    "export": "write a smaller model folder that runs without torch",
    "serve": "answer over HTTP, with a page to try the model on",
}
_HELP = {"-h", "--help", "--help-all"}
_EXTRAS = {
    "export": ("onnx", "onnxruntime"),
    "llm": ("openai",),
    "patterns": ("phonenumbers", "re2", "stdnum"),
    "serve": ("fastapi", "httptools", "starlette", "uvicorn", "uvloop"),
    "spacy": ("spacy",),
    "teachers": ("transformers",),
    "tensorboard": ("tensorboard",),
}
_SLIM_EXTRAS = {"export": "onnx", "patterns": "patterns", "serve": "serve"}
_NOT_IN_SLIM = """PIL bm25s datasets defusedxml filelock jinja2 lxml matplotlib openpyxl pandas platformdirs psutil
pyarrow pytorch_lightning rich rouge_score sacrebleu scipy seqeval torch torchvision yaml""".split()  # noqa: SIM905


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
    except ModuleNotFoundError as error:
        if not (remedy := _install_for(error.name or "")):
            raise
        log.error(f"This needs {error.name}, which isn't installed. In the toolkit's folder, run: {remedy}")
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
    about = "Small, fast GRU/attention models for seven NLP tasks."
    top = Parser("toolkit", about, f"commands:\n{listing}", is_command=False)
    top.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of those below; each has its own --help")
    top.add_argument("--version", action="version", version=f"toolkit {VERSION}")
    name = top.parse_args(words[:1] or ["--help"]).command
    parser = Parser(f"toolkit {name}", COMMANDS[name].capitalize() + ".")
    _limit_threads(parser.prog, words[1:])
    command = import_module(f"toolkit.commands.{name}")
    command.configure(parser)
    if _HELP.intersection(words):
        _shape_help(parser, words)
    flags = parser.parse(words[1:])
    flags.pop("threads", None)
    return int(command.run(flags) or 0)


def _shape_help(parser: Parser, words: list[str]) -> None:
    """An example and the usual flags or, with `--help-all`, all flags. With `--task`, only those that it takes."""
    from toolkit.commands.options import foreign_flags
    from toolkit.registry import TASKS

    parser.description = f"{parser.description}\n\nexample:\n{indent(parser.example, '  ')}"
    spelled = [part for word in words for part in word.split("=")]
    task = next((value for name, value in pairwise(spelled) if name == "--task" and value in TASKS), None)
    if task:
        parser.hide(foreign_flags(task, parser.flags))
    if "--help-all" not in words:
        parser.hide(parser.rare | {name for name in parser.flags if "." in name and not task})


def _install_for(module: str) -> str | None:
    """The command that brings a missing package of ours. A user's own task may lack any other."""
    from importlib.metadata import distributions

    package = module.partition(".")[0]
    if extra := next((extra for extra, packages in _EXTRAS.items() if package in packages), None):
        is_slim = extra in _SLIM_EXTRAS and not any(distributions(name="gru-toolkit"))
        return f'pip install "./slim[{_SLIM_EXTRAS[extra]}]"' if is_slim else f'pip install ".[{extra}]"'
    return "pip uninstall gru-toolkit-slim, and then pip install ." if package in _NOT_IN_SLIM else None


def _limit_threads(prog: str, words: list[str]) -> None:
    """Before the command is imported, since NumPy starts its threads as it loads."""
    asked, _ = Parser(prog, "").parse_known_args([word for word in words if word not in _HELP])
    if "threads" not in asked:
        return
    if asked.threads < 1:
        raise UserError(f"--threads is {asked.threads}. It must be at least 1.")
    limit_threads(min(asked.threads, os.cpu_count() or 1))
