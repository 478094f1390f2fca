"""Annotation tools' and public sets' own ways to lay spans out in JSON."""

from collections.abc import Iterator
from typing import Any

from toolkit.errors import BadRecord, Skipped, shorten
from toolkit.io.formats.format import each_row
from toolkit.io.formats.json_files import embedded
from toolkit.io.rows import Fields, Record, Row, as_offset, as_text, require_list, require_objects
from toolkit.text.words import join_words

from .claims import claim_of, listed_spans

# doccano's older exports, with the text under `data` or the spans under `annotations`. Its newer ones are plain.


def _expand(row: Row, fields: Fields) -> None:
    values = row.values
    if isinstance(values.get("data"), str) and "label" in values and "text" not in fields.find(tuple(values)):
        values["text"] = values.pop("data")
    spans = values.get("annotations")
    if isinstance(spans, list) and fields.find(tuple(values)).keys() == {"text"}:
        has_offsets = all(isinstance(span, dict) and "start_offset" in span for span in spans)
        if has_offsets:
            values["spans"] = values.pop("annotations")


DOCCANO = each_row(_expand)


# Layouts whose spans include their last character or word: CLUENER's, Dataturks' and GLiNER's.


def _span(first: Any, last: Any, label: Any, quote: Any) -> Record:
    return {"start": first, "end": as_offset(last, "end") + 1, "label": label, "text": quote}


def _cluener(row: Row, fields: Fields) -> list[Row] | None:
    """`{"text": …, "label": {label: {mention: [[first, last], …]}}}`."""
    values = fields.rename(row.values)
    labels = values.get("tags")
    if not isinstance(labels, dict) or not all(isinstance(mentions, dict) for mentions in labels.values()):
        return None
    spans = []
    for label, mentions in labels.items():
        for mention, places in mentions.items():
            for place in require_list(places, f"the places of {shorten(mention)}"):
                if not isinstance(place, list) or len(place) != 2:
                    raise BadRecord(f"a mention's place is [first, last], not {shorten(place)}. Mend it.")
                spans.append(_span(place[0], place[1], label, mention))
    del values["tags"]
    return [Row(values | {"spans": spans}, row.path, row.where, is_named=True)]


def _dataturks(row: Row, fields: Fields) -> list[Row] | None:
    """`{"content": …, "annotation": [{"label": […], "points": [{"start", "end", "text"}, …]}, …]}`."""
    marks = row.values.get("annotation", "")
    has_points = isinstance(marks, list) and all(isinstance(mark, dict) and "points" in mark for mark in marks)
    if "content" not in row.values or not (has_points or marks is None):
        return None
    values = fields.rename({key: value for key, value in row.values.items() if key != "annotation"})
    if "spans" in values or "tags" in values:
        return None
    spans = [
        _span(point.get("start"), point.get("end"), mark.get("label"), point.get("text"))
        for mark in marks or ()
        for point in require_objects(mark["points"], "points")
    ]
    error = Skipped("not annotated") if marks is None else None
    return [Row(values | {"spans": spans}, row.path, row.where, error, is_named=True)]


def _gliner(row: Row, fields: Fields) -> list[Row] | None:
    """`{"tokenized_text": [word, …], "ner": [[first word, last word, label], …]}`."""
    values = dict(row.values)
    tokens = embedded(values.pop("tokenized_text", None), "tokenized_text")
    if not isinstance(tokens, list) or "text" in fields.chosen or not _are_word_spans(values.get("ner", [])):
        return None
    if "ner" not in values and fields.find(tuple(values)):
        return None
    words = [as_text(token, "a word") for token in tokens]
    text, places = join_words(words)
    values |= {"text": text, "tokens": [place for place in places if text[slice(*place)].strip()]}
    if "ner" in values:
        values["spans"] = list(_in_characters(listed_spans(values.pop("ner")), places))
    return [Row(values, row.path, row.where, is_named=True)]


def _are_word_spans(given: Any) -> bool:
    given = embedded(given, "ner")
    return isinstance(given, list) and all(isinstance(span, list) for span in given)


def _in_characters(spans: list[Any], places: list[list[int]]) -> Iterator[Record]:
    for first, last, labels, _ in map(claim_of, spans):
        if not 0 <= first <= last < len(places):
            raise BadRecord(
                f"the span {first}-{last} isn't among the {len(places)} words. Give the numbers of its first and its "
                "last word, from 0."
            )
        yield {"start": places[first][0], "end": places[last][1], "label": labels}


INCLUDED_ENDS = (each_row(_cluener), each_row(_dataturks), each_row(_gliner))
