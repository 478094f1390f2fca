"""A question's answers as any file gives them, placed in their context."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from itertools import accumulate
from typing import Any

import regex

from toolkit.errors import BadRecord, shorten
from toolkit.io.formats.json_files import embedded
from toolkit.io.rows import Record, Report, as_offset, as_text, is_empty, missing, require_list
from toolkit.text.offsets import COUNTINGS, trimmed

Place = tuple[int, int]

# Bounded, because sorting a run of marks takes quadratic time.
_WITH_MARKS = regex.compile(r".\p{M}{0,30}", regex.DOTALL)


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
    answers = []
    notes: set[str] = set()
    for text, start, end in _given(values):
        start = None if is_empty(start) else as_offset(start, "an answer's start")
        if text is None and start is not None and end is not None:
            text = _between(context, start, as_offset(end, "an answer's end"))
        text = as_text(text, "an answer")
        if text.strip():
            start, end = _place(text, start, context, notes)
            answers.append({"start": start, "end": end, "text": context[start:end]})
        elif not isinstance(values["answers"], list | dict):
            notes.add("an empty answer is taken as 'no answer'")
    for note in sorted(notes):
        report.note(note)
    return answers


def _between(context: str, start: int, end: int) -> str:
    if not 0 <= start < end <= len(context):
        raise BadRecord(f"the answer {start}-{end} is outside its context of {len(context)} characters. Mend it.")
    return context[start:end]


def _place(text: str, start: int | None, context: str, notes: set[str]) -> Place:
    if start is None:
        places = _places(text, context)
        if len(places) > 1:
            notes.add("an answer without an offset occurs more than once; the first place is taken")
        return places[0]
    for counting in COUNTINGS:
        recounted = counting.recounter(context)(start)
        if recounted >= 0 and context[recounted : recounted + len(text)] == text:
            if recounted != start:
                notes.add(f"offsets were mended, which were {counting}")
            return trimmed(context, recounted, recounted + len(text))
    nearest = min(_places(text, context), key=lambda place: abs(place[0] - start))
    if nearest[0] != start:
        notes.add("an answer's offset was wrong, and was moved to the nearest place that has its text")
    return nearest


def _decomposed(text: str) -> tuple[str, list[int], list[int]]:
    """The text in NFD, and where each of its characters, with its marks, starts in that and in the text."""
    if text.isascii():
        offsets = list(range(len(text) + 1))
        return text, offsets, offsets
    characters = _WITH_MARKS.findall(text)
    parts = [unicodedata.normalize("NFD", character) for character in characters]
    return (
        "".join(parts),
        list(accumulate(map(len, parts), initial=0)),
        list(accumulate(map(len, characters), initial=0)),
    )


def _places(text: str, context: str) -> list[Place]:
    """In any Unicode form. Whole words come before parts of words, and the exact letter case before any other."""
    searched, starts, originals = _decomposed(context)
    pattern = r"\s+".join(map(re.escape, _decomposed(text)[0].split()))
    for flags in (re.NOFLAG, re.IGNORECASE):
        places = []
        for match in re.finditer(pattern, searched, flags):
            first = bisect_right(starts, match.start()) - 1
            stop = bisect_left(starts, match.end())
            if (starts[first], starts[stop]) == match.span():  # "cafe" is not found in "café"
                places.append((originals[first], originals[stop]))
        whole = [(a, b) for a, b in places if not context[a - 1 : a].isalnum() and not context[b : b + 1].isalnum()]
        if places:
            return whole or places
    raise BadRecord(f"the answer {shorten(text)} is not in its context. Copy it from there word for word.")
