"""Translators' own files."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from toolkit.errors import Skipped
from toolkit.io.formats.format import DataFile, Format
from toolkit.io.formats.xml_files import elements, inner_text, root_name
from toolkit.io.languages import find_language
from toolkit.io.rows import Row

# Translation memories in TMX: a `tu` for each segment, with a `tuv` for each of its languages.


_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
# These hold the markup of the document that the segment came from.
_TMX_CODES = ("bpt", "ept", "it", "ph", "ut")


def _tmx_rows(file: DataFile) -> Iterator[Row]:
    declared = ""
    number = 0
    for element in elements(file, "tu", starts=("header",)):
        if element.tag == "header":
            declared = element.get("srclang", "")
            continue
        number += 1
        texts: dict[str, str] = {}
        for variant in element.findall("tuv"):
            language = variant.get(_LANGUAGE) or variant.get("lang")  # TMX 1.1 has the latter
            texts.setdefault(language or "", inner_text(variant.find("seg"), _TMX_CODES).strip())
        if "" in texts:
            yield file.bad_row("a tuv has no xml:lang. Give it its language.", f"unit {number}")
            continue
        source = find_language(element.get("srclang", declared), texts)
        source_first = ({source: texts[source]} if source else {}) | texts
        yield Row({"translation": source_first}, file.path, f"unit {number}")


TMX = Format("TMX", lambda file: root_name(file) == "tmx", _tmx_rows)


# XLIFF 1.2, with a `trans-unit` for each text, and XLIFF 2, with a `segment`.


# These hold the markup of the document that the text came from.
_XLIFF_CODES = ("bpt", "ept", "it", "ph")
# In these states, a target is a copy of the source or a stale text.
_UNTRANSLATED = ("new", "needs-translation", "initial")


def _xliff_rows(file: DataFile) -> Iterator[Row]:
    source = target = ""
    number = 0
    around: list[tuple[Element, str]] = []  # the open files and groups, each with the `translate` that holds in it
    for element in elements(file, "trans-unit", "unit", "file", "group", starts=("xliff", "file", "group")):
        if around and element is around[-1][0]:
            around.pop()
            continue
        translate = element.get("translate", around[-1][1] if around else "yes")
        if element.tag in ("xliff", "file", "group"):
            around.append((element, translate))
            source = element.get("srcLang") or element.get("source-language") or source
            target = element.get("trgLang") or element.get("target-language") or target
            continue
        number += 1
        for *pair, state in _pairs(element):
            error = _reason_to_skip(translate, state) if file.labelled else None
            if source and target and source != target:
                yield Row({"translation": {source: pair[0], target: pair[1]}}, file.path, f"unit {number}", error)
            else:
                yield Row({"source": pair[0], "target": pair[1]}, file.path, f"unit {number}", error, is_named=True)


def _reason_to_skip(translate: str, state: str) -> Skipped | None:
    if translate == "no":
        return Skipped("marked as not to be translated")
    return Skipped("not translated yet") if state in _UNTRANSLATED else None


def _text(element: Element | None) -> str:
    return inner_text(element, _XLIFF_CODES).strip()


def _sentences(element: Element | None) -> dict[str | None, str]:
    marks = () if element is None else element.iter("mrk")
    return {mark.get("mid"): _text(mark) for mark in marks if mark.get("mtype") == "seg"}


def _state(part: Element) -> str:
    """XLIFF 2 has it on the segment, and 1.2 on the target."""
    target = part.find("target")
    return part.get("state", "" if target is None else target.get("state", ""))


def _pairs(unit: Element) -> list[tuple[str, str, str]]:
    """Each with its state. Only a unit's own children count: `alt-trans` and `matches` hold suggestions."""
    sources = _sentences(unit.find("seg-source"))
    targets = _sentences(unit.find("target"))
    if sources and targets:
        return [(text, targets.get(name, ""), _state(unit)) for name, text in sources.items()]
    segments = unit.findall("segment") or [unit]
    return [(_text(part.find("source")), _text(part.find("target")), _state(part)) for part in segments]


XLIFF = Format("XLIFF", lambda file: root_name(file) == "xliff", _xliff_rows)
