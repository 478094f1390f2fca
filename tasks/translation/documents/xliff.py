"""XLIFF 1.2 and 2. A source without a target gets one, and all else keeps its bytes."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from xml.parsers import expat

from toolkit.errors import BadRecord

from ..markup import Kind, Mark
from ..passages import Passage, plain_passage
from .document import Document, DocumentOptions, in_ascii, is_unicode

# The inline elements that hold text. All others hold code or nothing, and some of those open or close a pair.
_AROUND_TEXT = ("g", "pc", "mrk")
_KINDS: dict[str, Kind] = dict.fromkeys(("bpt", "bx", "sc", "sm"), "opening")
_KINDS |= dict.fromkeys(("ept", "ex", "ec", "em"), "closing")
_START_TAG = re.compile(rb"""<(?:[^"'>]|"[^"]*"|'[^']*')*>""")
_PRIVATE_USE = 0x100000
_DEEPEST = 200


@dataclass
class _Element:
    """Offsets count bytes of UTF-8. Its content runs from `inside` up to `closing`."""

    name: str
    attributes: dict[str, str]
    start: int = 0
    inside: int = 0
    closing: int = 0
    end: int = 0
    content: list["_Element | str"] = field(default_factory=list)

    @property
    def local_name(self) -> str:
        return self.name.rpartition(":")[2]

    def children(self) -> list["_Element"]:
        return [part for part in self.content if isinstance(part, _Element)]

    def child(self, name: str) -> "_Element | None":
        return next((child for child in self.children() if child.local_name == name), None)


def _parsed(data: bytes) -> _Element:
    """With expat itself, since no tree of the standard library or of lxml knows its offsets."""
    parser = expat.ParserCreate("utf-8")
    path = [_Element("", {})]

    def opened(name: str, attributes: dict[str, str]) -> None:
        tag = _START_TAG.match(data, parser.CurrentByteIndex)
        assert tag
        if len(path) > _DEEPEST:
            raise BadRecord(f"nests its elements more than {_DEEPEST} deep, which no XLIFF does.")
        path.append(_Element(name, attributes, tag.start(), tag.end()))
        path[-2].content.append(path[-1])

    def closed(name: str) -> None:
        element = path.pop()
        is_empty = data.endswith(b"/>", 0, element.inside)
        element.closing = element.inside if is_empty else parser.CurrentByteIndex
        element.end = element.inside if is_empty else data.index(b">", element.closing) + 1

    def declared(*_: object) -> None:
        raise BadRecord("declares entities of its own, which aren't read. Save it without them.")

    parser.StartElementHandler = opened
    parser.EndElementHandler = closed
    parser.CharacterDataHandler = lambda text: path[-1].content.append(text)
    parser.EntityDeclHandler = declared
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        raise BadRecord(f"is not well-formed XML ({error}).") from None
    return path[0].children()[0]


def _waiting(element: _Element, is_wanted: bool = True) -> Iterator[_Element]:
    """The units and segments to translate. Some tools write a copy of the source, and say that it is no translation."""
    is_wanted = element.attributes.get("translate", "yes" if is_wanted else "no") != "no"
    if element.local_name not in ("trans-unit", "segment"):
        for child in element.children():
            yield from _waiting(child, is_wanted)
    elif is_wanted and (source := element.child("source")) and _has_content(source):
        target = element.child("target")
        is_untouched = target and target.attributes.get("state") in ("new", "needs-translation")
        if not (target and _has_content(target)) or (is_untouched and _text(target) == _text(source)):
            yield element


def _text(element: _Element) -> str:
    return "".join(part if isinstance(part, str) else _text(part) for part in element.content)


def _has_content(element: _Element) -> bool:
    return bool(element.children() or _text(element).strip())


def _passage(source: _Element, data: bytes) -> tuple[Passage, dict[int, str]]:
    """Each inline tag is one character of private use. The table turns those back."""
    taken = set(_text(source))
    free = (code for code in count(_PRIVATE_USE) if chr(code) not in taken)
    tags: dict[int, str] = {}
    kinds: dict[str, Kind] = {}

    def character(start: int, end: int, kind: Kind) -> str:
        code = next(free)
        tags[code] = data[start:end].decode()
        kinds[chr(code)] = kind
        return chr(code)

    def flattened(part: _Element | str) -> str:
        if isinstance(part, str):
            return part
        is_kept = part.attributes.get("translate") == "no" or part.attributes.get("mtype") == "protected"
        if part.local_name not in _AROUND_TEXT or is_kept or not part.content:
            return character(part.start, part.end, _KINDS.get(part.local_name, "placeholder"))
        inside = "".join(map(flattened, part.content))
        return character(part.start, part.inside, "opening") + inside + character(part.closing, part.end, "closing")

    text = "".join(map(flattened, source.content))
    marks = []
    for place, own in enumerate(text):
        if own in kinds:
            # One that touches a word stands for no word itself: it is formatting.
            is_formatting = kinds[own] == "placeholder" and any(map(str.isalpha, text[max(place - 1, 0) : place + 2]))
            marks.append(Mark(place, place + 1, "inline" if is_formatting else kinds[own]))
    return replace(plain_passage(text, marks), wraps="kept"), tags


def _target(unit: _Element, source: _Element, content: str, data: bytes) -> tuple[int, int, str]:
    """The bytes to replace, and what takes their place."""
    from xml.sax.saxutils import quoteattr

    target = unit.child("target")
    name = source.name.removesuffix(source.local_name) + "target"
    attributes = dict(target.attributes if target else {})
    if unit.local_name == "trans-unit":  # in version 2, a segment's state is `initial` until a person changes it
        attributes["state"] = "needs-review-translation"
    written = f"<{name}{''.join(f' {key}={quoteattr(value)}' for key, value in attributes.items())}>{content}</{name}>"
    if target:
        return target.start, target.end, written
    before = data[unit.inside : source.start]
    return source.end, source.end, before[len(before.rstrip()) :].decode() + written


def read_xliff(text: str, options: DocumentOptions) -> Document:
    data = text.encode()
    root = _parsed(data)
    if root.local_name != "xliff":
        raise BadRecord(f"begins with <{root.name}>, so it is not XLIFF.")
    units = list(_waiting(root))
    sources = [unit.child("seg-source") or unit.child("source") or unit for unit in units]
    read = [_passage(source, data) for source in sources]
    is_any_character_safe = is_unicode(text, options.encoding)

    def filled(translations: list[str]) -> str:
        edits = []
        if units and options.language and "srcLang" in root.attributes and "trgLang" not in root.attributes:
            edits.append((root.inside - 1, root.inside - 1, f' trgLang="{html.escape(options.language)}"'))
        for unit, source, (passage, tags), translation in zip(units, sources, read, translations, strict=True):
            if translation == passage.text and (target := unit.child("target")) and _has_content(target):
                continue  # it holds that copy already
            content = html.escape(translation, quote=False).translate(tags)
            edits.append(_target(unit, source, content if is_any_character_safe else in_ascii(content), data))
        parts = []
        position = 0
        for start, end, written in edits:
            parts += [data[position:start].decode(), written]
            position = end
        return "".join(parts) + data[position:].decode()

    return Document([passage for passage, _ in read], filled)
