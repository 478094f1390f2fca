"""The formats that questions come in, beside plain rows of a context, a question and answers."""

from collections.abc import Iterator
from typing import Any

from toolkit.errors import BadRecord, shorten
from toolkit.io.formats import annotations, wrappers
from toolkit.io.formats.format import each_row
from toolkit.io.parser import FileParser
from toolkit.io.rows import Fields, Record, Row, as_offset, as_text, require_list, require_objects
from toolkit.text.words import scored_words

# SQuAD's JSON: articles, their paragraphs, and the questions on each.


_LEVELS = ("data", "paragraphs", "qas")
# CMRC 2018 was first published with these names.
_RENAMED = {"context_text": "context", "query_text": "question", "query_id": "id"}


def _level(node: Record) -> str | None:
    return next((key for key in _LEVELS if isinstance(node.get(key), list)), None)


def _questions(node: Any, inherited: Record, fields: Fields) -> Iterator[Any]:
    if not isinstance(node, dict):
        yield node
        return
    node = {_RENAMED.get(key, key): value for key, value in node.items()}
    level = _level(node)
    if level is None:
        yield inherited | node
        return
    shared = ("title", fields.find(tuple(node)).get("context", "context"))
    inherited = inherited | {key: node[key] for key in shared if key in node}
    for child in node[level]:
        yield from _questions(child, inherited, fields)


def _question_rows(row: Row, fields: Fields) -> Iterator[Row]:
    for number, values in enumerate(_questions(row.values, {}, fields), 1):
        where = f"{row.where}, question {number}"
        if isinstance(values, dict):
            yield Row(values, row.path, f"{where} (id {shorten(values['id'])})" if "id" in values else where)
        else:
            yield Row({}, row.path, where, BadRecord(f"expected an object, not {shorten(values)}. Mend it."))


def _squad_rows(row: Row, fields: Fields) -> Iterator[Row] | None:
    is_table = "columns" in row.values  # pandas' orient="split" has a list named data too
    return _question_rows(row, fields) if _level(row.values) and not is_table else None


SQUAD = each_row(_squad_rows)


# MRQA's questions, once taken out of their paragraphs: `detected_answers` has offsets, with the end included.


_USED_UP = ("detected_answers", "context_tokens", "question_tokens")


def _mrqa_rows(row: Row, fields: Fields) -> list[Row] | None:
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


MRQA = each_row(_mrqa_rows)


# The table of the formats that questions come in, beside plain rows of a context, a question and answers.


class QaParser(FileParser):
    shapes = (annotations.shape_for("answers"), SQUAD, MRQA, wrappers.shape)
