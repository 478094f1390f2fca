"""A gettext catalog. Entries without a translation get one and are marked fuzzy, and all others keep their bytes."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from toolkit.errors import BadRecord

from ..markup import Mark
from ..passages import Passage, plain_passage
from .document import Document, DocumentOptions

_CHARSET = re.compile(r"(?<=charset=)[\w-]+")
# The letter after it is the key of a menu's item: `_Open`, `&Open`.
_ACCELERATOR = re.compile(r"(?<!\S)[_&](?=[^\W\d_]+(?![\w;]))")


def read_catalog(text: str, options: DocumentOptions) -> Document:
    import polib

    def parsed(part: str) -> Any:
        # With a line break before it, the library can't take the text for a file's name.
        return polib.pofile("\n" + part, encoding="utf-8")

    try:
        is_catalog = len(whole := parsed(text)) or whole.metadata or not text.strip()
    except (OSError, ValueError) as error:
        line = re.search(r"line (\d+)", str(error))
        raise BadRecord(f"is not a gettext catalog{f': see line {int(line[1]) - 1}' if line else ''}.") from None
    if not is_catalog:
        raise BadRecord("holds no msgid, so it is not a gettext catalog.")
    blocks = list(_blocks(text))
    entries = [list(parsed(block)) if not _is_header(block) else [] for block in blocks]
    waiting = [entry for own in entries for entry in own if _is_untranslated(entry)]
    passages = [_passage(source) for entry in waiting for source in filter(None, (entry.msgid, entry.msgid_plural))]

    def filled(translations: list[str]) -> str:
        changed = [any(map(_is_untranslated, own)) for own in entries]
        remaining = iter(translations)
        for entry in waiting:
            _fill(entry, remaining)
        parts = []
        for block, own, is_changed in zip(blocks, entries, changed, strict=True):
            if is_changed:
                block = _rewritten(block, own)
            elif waiting and _is_header(block):
                block = _CHARSET.sub(lambda found: _charset(found[0], options.encoding), block)
            parts.append(block)
        return "".join(parts)

    return Document(passages, filled)


def _blocks(text: str) -> Iterator[str]:
    """One entry each, with the blank lines after it. It ends where a line follows that can't go on with its msgstr."""
    lines: list[str] = []
    is_translation = False
    for line in re.findall(r"[^\n]*\n|[^\n]+", text):
        start = line.lstrip()
        if is_translation and start and not start.startswith(('"', "msgstr")):
            yield "".join(lines)
            lines = []
            is_translation = False
        is_translation = is_translation or start.startswith("msgstr")
        lines.append(line)
    yield "".join(lines)


def _is_header(block: str) -> bool:
    return re.search(r'^msgid\s+""\s+msgstr', block, re.MULTILINE) is not None


def _is_untranslated(entry: Any) -> bool:
    return bool(entry.msgid) and not (entry.obsolete or entry.msgstr or any(entry.msgstr_plural.values()))


def _passage(source: str) -> Passage:
    keys = list(_ACCELERATOR.finditer(source))
    known = [Mark(*keys[0].span(), "opening")] if len(keys) == 1 and source.count(keys[0][0]) == 1 else []
    return replace(plain_passage(source, known), wraps="kept")


def _fill(entry: Any, translations: Iterator[str]) -> None:
    singular = next(translations)
    if entry.msgid_plural:
        plural = next(translations)
        forms = sorted(entry.msgstr_plural) or [0, 1]
        entry.msgstr_plural = {form: singular if form == 0 and len(forms) > 1 else plural for form in forms}
    else:
        entry.msgstr = singular
    entry.fuzzy = True


def _rewritten(block: str, entries: list[Any]) -> str:
    ending = "\r\n" if "\r\n" in block else "\n"
    return "\n".join(map(str, entries)).rstrip("\n").replace("\n", ending) + block[len(block.rstrip()) :]


def _charset(declared: str, encoding: str) -> str:
    """A template says CHARSET, and a catalog that was all ASCII may say anything."""
    try:
        is_right = codecs.lookup(declared).name == codecs.lookup(encoding).name
    except LookupError:
        is_right = False
    return declared if is_right else encoding.upper()
