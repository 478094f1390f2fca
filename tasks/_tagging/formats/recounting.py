"""Offsets that an annotation tool counted in its own way, made into code points.

A span's quoted text proves how it was counted. Without quotes, the evidence is that spans begin and end at the edges
of words, in this record and then in the rest of its file.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from toolkit.data.formats.json_files import embedded
from toolkit.data.rows import Fields, Record, Row
from toolkit.errors import BadRecord
from toolkit.text.offsets import COUNTINGS, PLAIN, UTF16, Counting, may_differ, trimmed
from toolkit.text.words import has_unspaced_script

from .claims import Claim, claim_of

_LOOK_AHEAD = 1000


@dataclass
class _Case:
    """A record whose spans depend on the counting. `fitting` are the countings that none is clearly better than."""

    row: Row
    readings: dict[Counting, list[Claim]]
    fitting: list[Counting]
    is_doccano: bool


def shape(rows: Iterable[Row], fields: Fields) -> Iterator[Row]:
    votes: Counter[Counting] = Counter()
    waiting: list[Row] = []
    cases: list[_Case] = []
    for row in rows:
        waiting.append(row)
        if case := _case(row, row.values if row.is_named else fields.rename(row.values)):
            cases.append(case)
            votes.update(case.fitting if len(case.fitting) < len(COUNTINGS) else ())
        if not cases or len(waiting) >= _LOOK_AHEAD:
            yield from _settled(waiting, cases, votes)
    yield from _settled(waiting, cases, votes)


def _settled(waiting: list[Row], cases: list[_Case], votes: Counter[Counting]) -> Iterator[Row]:
    for case in cases:
        _settle(case, votes)
    yield from waiting
    waiting.clear()
    cases.clear()


def _case(row: Row, values: Record) -> _Case | None:
    text = values.get("text")
    key = "spans" if "spans" in values else "tags"
    try:
        given = embedded(values.get(key), key)
        if row.error or not isinstance(text, str) or not isinstance(given, list):
            return None
        claims = [claim_of(item) for item in given]
    except BadRecord:  # it is raised again when the record is made
        return None
    is_quoted = all(claim.quote for claim in claims)
    if _is_possible(text, claims) and (is_quoted or not may_differ(text)):
        return None
    row.values = values
    row.is_named = True
    moved = _recounted(text, claims, is_quoted)
    readings = {counting: own for counting, own in moved.items() if _is_possible(text, own)}
    if not readings:
        if is_quoted:  # spans that were labelled in two tools, or in two versions of one
            by_span = zip(*moved.values(), strict=True)
            row.values[key] = [next((one for one in own if _is_possible(text, [one])), own[0]) for own in by_span]
            row.notes = [*row.notes, "offsets were mended, which were counted in several ways"]
        return None
    is_doccano = isinstance(given[0], dict) and "start_offset" in given[0] if key == "spans" else not is_quoted
    return _Case(row, readings, _fitting(text, readings), is_doccano)


def _recounted(text: str, claims: list[Claim], is_quoted: bool) -> dict[Counting, list[Claim]]:
    """Some corpora count a span's last character in, which only quotes can prove."""
    countings = [*COUNTINGS, Counting(includes_end=True)] if is_quoted else COUNTINGS
    moved = {}
    for counting in countings:
        recount = counting.recounter(text)
        moved[counting] = [
            claim._replace(start=recount(claim.start), end=recount(claim.end + counting.includes_end))
            for claim in claims
        ]
    return moved


def _fitting(text: str, readings: dict[Counting, list[Claim]]) -> list[Counting]:
    misfits = {counting: sum(_misfit(text, claim) for claim in own) for counting, own in readings.items()}
    least = min(misfits.values())
    # Line breaks are seldom miscounted, so one stray space or cut ending is no reason to think that they were.
    is_close = misfits.get(PLAIN) == 1 and all(
        readings.get(other) == readings[PLAIN] for other in (UTF16, Counting(composed=True))
    )
    limit = 2 if is_close else max(2 * least, 1)
    return [counting for counting, misfit in misfits.items() if misfit < limit]


def _is_possible(text: str, claims: list[Claim]) -> bool:
    for claim in claims:
        found = text[claim.start : claim.end]
        if not 0 <= claim.start < claim.end <= len(text) or not found.strip() or not claim.agrees_with(found):
            return False
    return True


def _misfit(text: str, claim: Claim) -> int:
    """How unlike a selection this is. A cut at the end counts less, since endings are often left out on purpose."""
    start = claim.start
    end = claim.end
    cuts = 2 * _is_inside_word(text, start) + _is_inside_word(text, end)
    return cuts + _is_no_edge(text[start]) + _is_no_edge(text[end - 1])


def _is_inside_word(text: str, offset: int) -> bool:
    pair = text[offset - 1 : offset + 1]
    are_letters = all(unicodedata.category(character)[0] in "LMN" for character in pair)
    return offset > 0 and len(pair) == 2 and are_letters and not has_unspaced_script(pair)


def _is_no_edge(character: str) -> bool:
    """Whitespace, an emoji, or the punctuation that is all there is between the words of Chinese."""
    is_punctuation = not character.isalnum() and has_unspaced_script(character)
    category = unicodedata.category(character)
    return character.isspace() or category == "So" or (is_punctuation and category == "Po")


def _settle(case: _Case, votes: Counter[Counting]) -> None:
    row = case.row
    chosen = max(case.fitting, key=lambda counting: (votes[counting], case.is_doccano and counting == UTF16))
    notes = []
    if PLAIN in case.readings and 10 * votes[chosen] < votes[PLAIN]:
        notes.append(f"offsets would fit better if {chosen}, but were left, as the rest of the file's are not")
        chosen = PLAIN
    elif _places(case, chosen) != _places(case, PLAIN):
        notes.append(f"offsets were mended, which were {chosen}")
    is_tie = {PLAIN, UTF16} <= set(case.fitting) and votes[PLAIN] == votes[UTF16]
    if is_tie and _places(case, PLAIN) != _places(case, UTF16):
        notes = [f"offsets after an emoji fit in two ways, and were taken as {chosen}; see `convert`'s output"]
    row.values["spans" if "spans" in row.values else "tags"] = case.readings[chosen]
    row.notes = [*row.notes, *notes]


def _places(case: _Case, counting: Counting) -> list[tuple[int, int]]:
    return [trimmed(case.row.values["text"], claim.start, claim.end) for claim in case.readings.get(counting, [])]
