"""MRQA's questions, once taken out of their paragraphs: `detected_answers` has offsets, with the end included."""

from typing import Any

from toolkit.data.formats.format import each_row
from toolkit.data.rows import Fields, Record, Row, as_offset, as_text, require_list, require_objects
from toolkit.errors import BadRecord, shorten
from toolkit.text.words import scored_words

_USED_UP = ("detected_answers", "context_tokens", "question_tokens")


def _expand(row: Row, fields: Fields) -> list[Row] | None:
    if row.values.keys() == {"header"}:
        return []
    if "detected_answers" not in row.values:
        return None
    context = as_text(row.values.get("context"), "context")
    answers = [_answer(text, start, last, context) for text, start, last in _detected(row.values["detected_answers"])]
    values = {key: value for key, value in row.values.items() if key not in _USED_UP}
    # `answers` also lists spellings that the context doesn't have.
    distinct = list({(answer["text"], answer["start"]): answer for answer in answers}.values())
    return [Row(values | ({"answers": distinct} if distinct else {}), row.path, row.where)]


def _detected(given: Any) -> list[tuple[Any, Any, Any]]:
    """Each answer's text, and the first of its places. The Hub has a list for each key, and the files an object."""
    if isinstance(given, dict):
        texts = require_list(given.get("text"), "the detected texts")
        spans = require_objects(given.get("char_spans"), "char_spans")
        places = [
            list(zip(*(require_list(own.get(side), side) for side in ("start", "end")), strict=False)) for own in spans
        ]
    else:
        texts = [answer.get("text") for answer in require_objects(given, "detected_answers")]
        places = [require_list(answer.get("char_spans"), "char_spans") for answer in given]
    found = []
    for text, own in zip(texts, places, strict=False):
        if not own or not isinstance(own[0], list | tuple) or len(own[0]) != 2:
            raise BadRecord(f"char_spans must list [first, last] pairs, not {shorten(own)}. Mend it.")
        found.append((text, *own[0]))
    return found


def _answer(text: Any, first: Any, last: Any, context: str) -> Record:
    """An answer was detected whatever its case and punctuation, so the context's own spelling is taken."""
    start = as_offset(first, "an answer's start")
    there = context[max(start, 0) : as_offset(last, "an answer's end") + 1]
    said = as_text(text, "an answer")
    is_there = there and "".join(scored_words(there)) == "".join(scored_words(said))
    return {"start": start, "text": there if is_there else said}


shape = each_row(_expand)
