"""Messages for people. They go to standard error, through the `toolkit` logger."""

import io
import logging
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

_WIDEST_TABLE = 100_000
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _CONTROLS.sub(lambda match: ascii(match.group())[1:-1], text.replace("\r\n", "\n"))


def shell_word(value: object) -> str:
    """A path or another value, as one word of a command that the user may paste.

    On Windows, no quotes keep cmd.exe from filling in a `%NAME%`, and these don't keep PowerShell from a `$name`.
    """
    word = str(value)
    if sys.platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w./:\\-]+", word):
        return word
    # cmd.exe keeps single quotes. Within double ones, backslashes before a quote count half, and a quote is doubled.
    escaped = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""')
    return f'"{escaped}"'


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "" if record.levelno < logging.WARNING else f"{record.levelname.lower()}: "
        print(prefix + printable(record.getMessage()), file=sys.stderr, flush=True)


log = logging.getLogger("toolkit")
log.addHandler(_Handler())
log.setLevel(logging.INFO)
log.propagate = False


@contextmanager
def quiet(silenced: bool = True) -> Iterator[None]:
    """Show errors alone for a while."""
    level = log.level
    log.setLevel(logging.ERROR if silenced else level)
    try:
        yield
    finally:
        log.setLevel(level)


def table(rows: Sequence[Sequence[object]]) -> str:
    """Aligned columns, with the first row as their header."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [[Text(f"{cell:.2f}" if isinstance(cell, float) else printable(str(cell))) for cell in row] for row in rows]
    drawn = Table(box=None, pad_edge=False)
    for number, heading in enumerate(cells[0]):
        drawn.add_column(heading, justify="right" if number else "left", no_wrap=True)
    for row in cells[1:]:
        drawn.add_row(*row)
    text = io.StringIO()
    Console(file=text, width=_WIDEST_TABLE, color_system=None, force_jupyter=False).print(drawn)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def score_table(title: str, scores: dict[str, float]) -> str:
    return table(score_rows(title, scores))


def score_rows(title: str, scores: dict[str, float]) -> list[list[object]]:
    """Metrics as columns. A name such as `f1/PER` goes to the row `PER`."""
    rows: dict[str, dict[str, float]] = {}
    for name, value in scores.items():
        metric, _, part = name.partition("/")
        rows.setdefault(part, {})[metric] = value
    metrics = list(dict.fromkeys(metric for row in rows.values() for metric in row))
    body: list[list[object]] = [
        [f"  {part or 'all'}", *(row.get(metric, "") for metric in metrics)] for part, row in rows.items()
    ]
    return [[title, *metrics], *body]


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.1f} min"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
