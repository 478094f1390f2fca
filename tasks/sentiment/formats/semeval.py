"""SemEval's reviews in XML. 2014 has aspect terms; later years have opinions, whose target may be left unsaid."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from toolkit.data.formats.format import DataFile, Format
from toolkit.data.formats.xml_files import elements, root_name
from toolkit.data.rows import Record, Row
from toolkit.errors import UserError

from .polarities import polarity


def _recognizes(file: DataFile) -> bool:
    return root_name(file).lower() in ("sentences", "reviews")


def _has_targets(sentence: Element) -> bool:
    return sentence.find(".//aspectTerms") is not None or any(_term(one, "") for one in _targets(sentence))


def _targets(sentence: Element) -> list[Element]:
    return [*sentence.iter("aspectTerm"), *sentence.iter("Opinion")]


def _rows(file: DataFile) -> Iterator[Row]:
    if file.labelled and not any(map(_has_targets, elements(file, "sentence"))):
        raise UserError(
            f"{file.path} marks no target in any sentence. This task labels words, and can't learn from the "
            "categories of whole sentences. Give a file with aspect terms, or with opinions that have a target."
        )
    sentences = elements(file, "sentence")
    for number, sentence in enumerate(sentences, 1):
        spans = [_span(target) for target in _targets(sentence) if _term(target) != "NULL"]
        named = {"id": sentence.get("id")} if sentence.get("id") else {}
        yield file.row(named | {"text": sentence.findtext("text"), "spans": spans}, f"sentence {number}")


def _term(target: Element, unsaid: str = "NULL") -> str:
    return target.get("term", target.get("target", unsaid))


def _span(target: Element) -> Record:
    label = polarity(target.get("polarity", ""))
    return {"start": target.get("from"), "end": target.get("to"), "label": label, "text": _term(target)}


FORMAT = Format("SemEval's XML", _recognizes, _rows)
