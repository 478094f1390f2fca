"""gettext's catalogues: a `msgid` and its `msgstr` for each message."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from toolkit.errors import Skipped, UserError, shorten
from toolkit.io.formats.format import DataFile, Format
from toolkit.io.rows import Row

_LINE = re.compile(r'(msgctxt|msgid_plural|msgid|msgstr(?:\[[0-9]{1,2}\])?)?\s*"((?:[^"\\]|\\.)*+)"')
_ESCAPE = re.compile(r"\\(.)")
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "a": "\a", "b": "\b", "f": "\f", "v": "\v"}
# With more forms than this, as in Arabic, the first two aren't the singular and a plural.
_PLURAL_FORMS = 3


@dataclass
class _Entry:
    """`parts` has each keyword's strings, which go on over several lines."""

    line: int = 0
    is_fuzzy: bool = False
    parts: dict[str, list[str]] = field(default_factory=dict)

    def texts(self, keyword: str) -> list[str]:
        joined = ("".join(strings) for name, strings in self.parts.items() if name.startswith(keyword))
        return [_ESCAPE.sub(lambda match: _CONTROLS.get(match[1], match[1]), text) for text in joined]


def _recognizes(file: DataFile) -> bool:
    first = next((line for line in file.head if not line.startswith("#")), "")
    return file.suffix in ("po", "pot") or first.startswith(('msgid "', 'msgctxt "'))


def _entries(file: DataFile) -> Iterator[_Entry]:
    entry = _Entry()
    keyword = ""
    for number, line in file.lines():
        line = line.strip()
        if keyword.startswith("msgstr") and line.startswith(("#", "msgctxt", "msgid")):
            yield entry
            entry = _Entry()
            keyword = ""
        if line.startswith("#~"):  # a message that is gone, with the flags above it
            entry.is_fuzzy = False
        elif line.startswith("#,"):
            entry.is_fuzzy |= "fuzzy" in line
        elif line and not line.startswith("#"):
            match = _LINE.fullmatch(line)
            if not match or not (keyword := match[1] or keyword):
                raise UserError(
                    f"{file.path}, line {number}: expected msgid or msgstr and a text in quotes, not {shorten(line)}. "
                    "Mend that line."
                )
            entry.line = entry.line or number
            entry.parts.setdefault(keyword, []).append(match[2])
    yield entry


def _rows(file: DataFile) -> Iterator[Row]:
    for entry in _entries(file):
        sources = entry.texts("msgid")
        targets = entry.texts("msgstr") or [""]
        if not any(sources):  # the catalogue's header
            continue
        # A language with one form has it for the singular and the plural.
        for source, target in zip(sources, targets * 2, strict=False):
            row = file.row({"source": source, "target": target}, f"line {entry.line}")
            if entry.is_fuzzy:
                row.error = Skipped("marked as fuzzy")
            elif len(targets) > _PLURAL_FORMS:
                row.error = Skipped("its plural forms can't be matched with the source's")
            yield row


FORMAT = Format("gettext", _recognizes, _rows)
