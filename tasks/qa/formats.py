"""SQuAD's JSON, the Hub's rows, and spreadsheets without offsets."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from toolkit.data.formats.json_files import embedded
from toolkit.data.reader import Reader
from toolkit.data.rows import Fields, Record, Report, Row, as_offset, as_text, missing, require_list
from toolkit.errors import BadRecord, shorten
from toolkit.text.offsets import trimmed


def question_rows(rows: Iterable[Row], fields: Fields) -> Iterator[Row]:
    """A row for each question of SQuAD's articles and paragraphs. Other rows pass as they are."""
    for row in rows:
        if not any(isinstance(row.values.get(key), list) for key in ("data", "paragraphs", "qas")):
            yield row
            continue
        for number, values in enumerate(_questions(row.values, {}), 1):
            if isinstance(values, dict):
                named = f" (id {shorten(values['id'])})" if "id" in values else ""
                yield Row(values, row.path, f"{row.where}, question {number}{named}")
            else:
                problem = BadRecord(f"expected an object, not {shorten(values)}. Mend it.")
                yield Row({}, row.path, f"{row.where}, question {number}", problem)


def _questions(node: Any, inherited: Record) -> Iterator[Any]:
    if not isinstance(node, dict):
        yield node
        return
    key = next((key for key in ("data", "paragraphs", "qas") if isinstance(node.get(key), list)), None)
    if key is None:
        yield inherited | node
        return
    for child in node[key]:
        yield from _questions(child, inherited | {name: node[name] for name in ("title", "context") if name in node})


def _given(values: Record) -> list[tuple[Any, Any, Any]]:
    """Each answer's text, start and end, as far as the file has them."""
    given = values["answers"]
    if isinstance(given, str) and re.match(r"""\s*(\[\s*[\]{"']|\{\s*["'])""", given):
        given = embedded(given, "answers")
    if isinstance(given, dict) and isinstance(given.get("text"), list):  # the Hub's layout
        texts = given["text"]
        starts = require_list(given.get("answer_start", [None] * len(texts)), "answer_start")
        if len(starts) != len(texts):
            raise BadRecord(f"has {len(texts)} answer texts and {len(starts)} starts. Give each its start.")
        return [(text, start, None) for text, start in zip(texts, starts, strict=True)]
    if not isinstance(given, list | dict):
        return [(given, values.get("answer_start"), None)]
    return [
        (one.get("text"), one.get("answer_start", one.get("start")), one.get("end"))
        if isinstance(one, dict)
        else (one, None, None)
        for one in (given if isinstance(given, list) else [given])
    ]


def placed_answers(values: Record, context: str, report: Report) -> list[Record]:
    if str(values.get("is_impossible")).lower() == "true":
        return []
    if "answers" not in values:
        raise missing(values, "answers")
    answers, notes = [], set()
    for text, start, end in _given(values):
        start = None if start in (None, "") else as_offset(start, "an answer's start")
        if text is None and start is not None and end is not None:
            end = as_offset(end, "an answer's end")
            if not 0 <= start < end <= len(context):
                raise BadRecord(
                    f"the answer {start}-{end} is outside its context of {len(context)} characters. Mend it."
                )
            text = context[start:end]
        text = as_text(text, "an answer")
        if not text.strip():
            if isinstance(values["answers"], str):
                notes.add("an empty answer is taken as 'no answer'")
            continue
        if start is None or start < 0 or context[start : start + len(text)] != text:
            places = _places(text, context)
            if start is not None:
                notes.add("an answer's offset was wrong, and was moved to the nearest place that has its text")
            elif len(places) > 1:
                notes.add("an answer without an offset occurs more than once; the first place is taken")
            start, end = min(places, key=lambda place: abs(place[0] - (start or 0)))
        else:
            start, end = trimmed(context, start, start + len(text))
        answers.append({"start": start, "end": end, "text": context[start:end]})
    for note in sorted(notes):
        report.note(note)
    return answers


def _places(text: str, context: str) -> list[tuple[int, int]]:
    """Whole words come before parts of words, and the exact letter case before any other."""
    pattern = r"\s+".join(map(re.escape, text.split()))
    for flags in (re.NOFLAG, re.IGNORECASE):
        places = [match.span() for match in re.finditer(pattern, context, flags)]
        whole = [(a, b) for a, b in places if not context[a - 1 : a].isalnum() and not context[b : b + 1].isalnum()]
        if places:
            return whole or places
    raise BadRecord(f"the answer {shorten(text)} is not in its context. Copy it from there word for word.")


class QaReader(Reader):
    shapes = (question_rows,)
