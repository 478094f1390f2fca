"""Offsets that an annotation tool counted in its own way, made into code points.

There are two kinds of evidence: a span that quotes its text, and the layout of a tool that is known to count so.
A span without a quote is never moved to a place where it cuts a word.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from toolkit.errors import BadRecord
from toolkit.io.rows import Fields, Row, plain_name
from toolkit.text.offsets import COUNTINGS, PLAIN, UTF16, Counting, is_inside_word, may_differ
from toolkit.text.words import has_unspaced_script

from .claims import Claim, claim_of, listed_spans

Readings = dict[Counting, list[Claim]]

# The likeliest first. Scripts write these tools' layouts too, so code points are always among them.
_DOCCANO = (UTF16, PLAIN, Counting(True, "CRLF as one"), Counting(False, "CRLF as one"))
_LABEL_STUDIO = (PLAIN, *_DOCCANO)
_QUOTED = (*COUNTINGS, Counting(includes_end=True))
_LOOK_AHEAD = 1000


def shape(rows: Iterable[Row], fields: Fields) -> Iterator[Row]:
    """A record that fits in several ways, as Chinese does, waits for the next ones to show how its file counts."""
    votes: Counter[Counting] = Counter()
    waiting: list[tuple[Row, Readings]] = []
    for row in rows:
        readings = _best_readings(row, fields)
        votes.update(readings.keys())
        if not readings and not waiting:
            yield row
            continue
        waiting.append((row, readings))
        if len(waiting) >= _LOOK_AHEAD:
            yield from (_settled(*one, votes) for one in waiting)
            waiting.clear()
    yield from (_settled(*one, votes) for one in waiting)


def _best_readings(row: Row, fields: Fields) -> Readings:
    """Those that fit equally well. There are none where the offsets are to be left as they are."""
    values = row.values if row.is_named else fields.rename(row.values)
    text = values.get("text")
    key = "spans" if "spans" in values else "tags"
    try:
        given = listed_spans(values.get(key))
        claims = [claim_of(item) for item in given]
    except BadRecord:  # it is raised again when the record is made
        return {}
    if row.error or not claims or not isinstance(text, str):
        return {}

    if any(claim.quote and not claim.fits(text) for claim in claims):
        countings: Sequence[Counting] = _QUOTED
    elif all(claim.quote for claim in claims) or not may_differ(text):
        return {}
    else:
        countings = _ways_of_tool(given[0], fields.find(tuple(row.values)).get(key, key))
    row.values = values
    row.is_named = True
    moved = {counting: _recounted(text, claims, counting) for counting in countings}
    best = _fitting(text, moved)
    if not best and all(claim.quote for claim in claims):
        # Spans that were labelled in two tools, or in two versions of one: each quote proves its own.
        by_span = zip(*moved.values(), strict=True)
        values[key] = [next((one for one in own if one.fits(text)), own[0]) for own in by_span]
        row.notes = [*row.notes, "offsets were mended, which were counted in several ways"]
    elif PLAIN in best and _cuts(text, claims):
        _tell_of_better_reading(row, text, claims, countings)
    is_open = any(own != claims for own in moved.values())
    return best if is_open else {}


def _ways_of_tool(span: Any, key: str) -> Sequence[Counting]:
    """By the layout of a span, and the key that it is listed under."""
    if isinstance(span, dict):
        return _DOCCANO if "start_offset" in span else _LABEL_STUDIO if "labels" in span else [PLAIN]
    return _DOCCANO if plain_name(key) in ("label", "labels") else [PLAIN]


def _recounted(text: str, claims: list[Claim], counting: Counting) -> list[Claim]:
    recount = counting.recounter(text)
    return [one._replace(start=recount(one.start), end=recount(one.end + counting.includes_end)) for one in claims]


def _fitting(text: str, readings: Readings) -> Readings:
    misfits = {}
    for counting, claims in readings.items():
        is_sound = claims == readings[PLAIN] or not _cuts(text, claims)
        if is_sound and all(claim.fits(text) for claim in claims):
            # Line breaks are seldom miscounted, so one stray space is no reason to think that they were.
            misfits[counting] = _cuts(text, claims) + _loose_edges(text, claims) + (counting.breaks != PLAIN.breaks)
    return {counting: readings[counting] for counting, misfit in misfits.items() if misfit == min(misfits.values())}


def _tell_of_better_reading(row: Row, text: str, claims: list[Claim], known: Sequence[Counting]) -> None:
    """Where the tool's own way would cut fewer words, but still some, neither reading can be trusted."""
    for counting in COUNTINGS[1:]:
        moved = _recounted(text, claims, counting)
        if _cuts(text, moved) < _cuts(text, claims) and all(claim.fits(text) for claim in moved):
            problem = f"spans cut words, and would cut fewer if they were {counting}"
            if counting in known:
                row.error = BadRecord(f"its {problem}. Mend them, or give each span its text.")
            else:
                row.notes = [*row.notes, f"{problem}. They are left so; to have them moved, give each its text"]
            return


def _settled(row: Row, readings: Readings, votes: Counter[Counting]) -> Row:
    if not readings:
        return row
    key = "spans" if "spans" in row.values else "tags"
    chosen = max(readings, key=votes.__getitem__)
    claims = readings[chosen]
    if any(own != claims and votes[counting] == votes[chosen] for counting, own in readings.items()):
        row.notes = [*row.notes, f"offsets fit in two ways, and were taken as {chosen}; see `convert`'s output"]
    elif claims != [claim_of(item) for item in listed_spans(row.values[key])]:
        row.notes = [*row.notes, f"offsets were mended, which were {chosen}"]
    row.values[key] = claims
    return row


def _cuts(text: str, claims: list[Claim]) -> int:
    """How many edges of unproven spans lie inside a word."""
    return sum(is_inside_word(text, edge) for one in claims if not one.quote for edge in (one.start, one.end))


def _loose_edges(text: str, claims: list[Claim]) -> int:
    """A blank span is a slip of the mouse, and says nothing of the others."""
    parts = (text[claim.start : claim.end] for claim in claims)
    return sum(_is_no_edge(part[0]) + _is_no_edge(part[-1]) for part in parts if part.strip())


def _is_no_edge(character: str) -> bool:
    """Whitespace, an emoji, or the punctuation that is all there is between the words of Chinese."""
    is_punctuation = not character.isalnum() and has_unspaced_script(character)
    category = unicodedata.category(character)
    return character.isspace() or category == "So" or (is_punctuation and category == "Po")
