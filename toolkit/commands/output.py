"""Where results go, and how a record looks on a terminal."""

import json
import os
import sys
from collections.abc import Iterable
from zlib import crc32

from toolkit.console import printable
from toolkit.data.outputs import is_standard_output, replacing
from toolkit.data.rows import Record

# Of a polarity, the colour that people expect; other labels share the rest.
_COLOURS = {"POS": 32, "VERY_POS": 92, "NEG": 31, "VERY_NEG": 91, "NEU": 39, "PER": 35, "LOC": 36, "ORG": 33}
_OTHER_COLOURS = (34, 94, 95, 96, 93)
# JSON leaves these as they are, and some readers break a line at them or a terminal obeys them.
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}


def json_line(record: Record) -> str:
    line = json.dumps(record, ensure_ascii=False, default=str)
    return line if line.isascii() and "\x7f" not in line else line.translate(_ESCAPES)


def coloured(stretches: Iterable[tuple[str, str]]) -> str:
    parts = []
    for text, label in stretches:
        text = printable(text)
        name = printable(label)
        colour = _COLOURS.get(label) or _OTHER_COLOURS[crc32(label.encode()) % len(_OTHER_COLOURS)]
        marked = f"[{text}]({name})" if os.environ.get("NO_COLOR") else f"\x1b[1;{colour}m{text}\x1b[22m[{name}]\x1b[0m"
        parts.append(marked if label else text)
    return "".join(parts)


def write_lines(lines: Iterable[str], output: str | None) -> None:
    """To standard output, or to a file that appears only once it is whole."""
    if output is None or is_standard_output(output):
        shown = map(printable, lines) if sys.stdout.isatty() else lines
        sys.stdout.writelines(line + "\n" for line in shown)
        return
    with replacing(output) as path, path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.writelines(line + "\n" for line in lines)
