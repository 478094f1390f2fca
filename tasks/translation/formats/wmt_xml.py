"""WMT's test sets since 2021: each `doc` has its `src` and its `ref`s, whose segments go together by id."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from toolkit.data.formats.format import DataFile, Format
from toolkit.data.formats.xml_files import elements, inner_text, root_name, xml_head
from toolkit.data.rows import Record, Row


def _recognizes(file: DataFile) -> bool:
    return root_name(file) == "dataset" and "<src" in xml_head(file)


def _segments(side: Element) -> dict[str | None, str]:
    return {segment.get("id"): inner_text(segment).strip() for segment in side.iter("seg")}


def _rows(file: DataFile) -> Iterator[Row]:
    for document in elements(file, "doc"):
        name = document.get("id")
        source = document.find("src")
        if source is None:
            yield file.bad_row("it has no src. Add its source, or remove it.", f"doc {name}")
            continue
        # A `hyp` is a system's output, and no reference.
        references = [(side.get("lang", "target"), _segments(side)) for side in document.findall("ref")]
        for number, text in _segments(source).items():
            targets: Record = {}
            for language, segments in references:
                targets.setdefault(language, []).append(segments.get(number, ""))
            texts = {source.get("lang", "source"): text}
            texts |= {language: own for language, own in targets.items() if language not in texts}
            yield Row({"doc_id": name, "translation": texts}, file.path, f"doc {name}, seg {number}")


FORMAT = Format("WMT's XML", _recognizes, _rows)
