"""XLIFF 1.2, with a `trans-unit` for each text, and XLIFF 2, with a `segment`."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from toolkit.data.formats.format import DataFile, Format
from toolkit.data.formats.xml_files import elements, inner_text, root_name
from toolkit.data.rows import Row
from toolkit.errors import Skipped

# These hold the markup of the document that the text came from.
_CODES = ("bpt", "ept", "it", "ph")
# In these states, a target is a copy of the source or a stale text.
_UNTRANSLATED = ("new", "needs-translation")


def _rows(file: DataFile) -> Iterator[Row]:
    source = target = ""
    units = elements(file, "trans-unit", "unit", starts=("xliff", "file"))
    number = 0
    for element in units:
        if element.tag in ("xliff", "file"):
            source = element.get("srcLang") or element.get("source-language") or source
            target = element.get("trgLang") or element.get("target-language") or target
            continue
        number += 1
        for pair in _pairs(element):
            error = _reason_to_skip(element) if file.labelled else None
            if source and target and source != target:
                yield Row({"translation": {source: pair[0], target: pair[1]}}, file.path, f"unit {number}", error)
            else:
                yield Row({"source": pair[0], "target": pair[1]}, file.path, f"unit {number}", error, is_named=True)


def _reason_to_skip(unit: Element) -> Skipped | None:
    if unit.get("translate") == "no":
        return Skipped("marked as not to be translated")
    target = unit.find("target")
    return Skipped("not translated yet") if target is not None and target.get("state") in _UNTRANSLATED else None


def _text(element: Element | None) -> str:
    return inner_text(element, _CODES).strip()


def _sentences(element: Element | None) -> dict[str | None, str]:
    marks = () if element is None else element.iter("mrk")
    return {mark.get("mid"): _text(mark) for mark in marks if mark.get("mtype") == "seg"}


def _pairs(unit: Element) -> list[tuple[str, str]]:
    """Only a unit's own children count: `alt-trans` and `matches` hold suggestions."""
    sources = _sentences(unit.find("seg-source"))
    targets = _sentences(unit.find("target"))
    if sources and targets:
        return [(text, targets.get(name, "")) for name, text in sources.items()]
    segments = unit.findall("segment") or [unit]
    return [(_text(segment.find("source")), _text(segment.find("target"))) for segment in segments]


FORMAT = Format("XLIFF", lambda file: root_name(file) == "xliff", _rows)
