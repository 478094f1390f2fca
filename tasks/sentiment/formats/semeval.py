"""SemEval's reviews in XML. 2014 has aspect terms; later years have opinions, whose target may be left unsaid."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from toolkit.data.formats.format import DataFile, Format
from toolkit.data.formats.xml_files import elements, root_name
from toolkit.data.rows import Record, Row

from .polarities import polarity


def _recognizes(file: DataFile) -> bool:
    return root_name(file).lower() in ("sentences", "reviews")


def _rows(file: DataFile) -> Iterator[Row]:
    sentences = elements(file, "sentence")
    for number, sentence in enumerate(sentences, 1):
        targets = [*sentence.iter("aspectTerm"), *sentence.iter("Opinion")]
        spans = [_span(target) for target in targets if _term(target) != "NULL"]
        named = {"id": sentence.get("id")} if sentence.get("id") else {}
        yield file.row(named | {"text": sentence.findtext("text"), "spans": spans}, f"sentence {number}")


def _term(target: Element) -> str:
    return target.get("term", target.get("target", "NULL"))


def _span(target: Element) -> Record:
    label = polarity(target.get("polarity", ""))
    return {"start": target.get("from"), "end": target.get("to"), "label": label, "text": _term(target)}


FORMAT = Format("SemEval's XML", _recognizes, _rows)
