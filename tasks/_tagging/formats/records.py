"""A row of any tagged format, made into `{"text", "spans"}`."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from toolkit.errors import BadRecord, Skipped, shorten
from toolkit.io.formats.json_files import embedded
from toolkit.io.rows import HIDDEN, NESTED, Record, Report, as_text, is_empty, missing, require_list, text_field
from toolkit.text.offsets import trimmed
from toolkit.text.words import join_words, locate_words

from ..schemes import spans_from_tags
from .claims import Claim, claim_of, listed_spans
from .tags import Tags, has_letters_last, is_tag, letter_first, levels_of, words_for

# Keys that the readers or the annotation tools add, and that a record doesn't keep.
_USED_UP = {"text", "spans", "tokens", "tags", "words", "raw_text", "answer"}
_SEPARATOR = re.compile(r"[\s,]+")


def span_record(text: str, start: int, end: int, label: str) -> Record:
    return {"start": start, "end": end, "label": label, "text": text[start:end]}


def tagged_record(values: Record, report: Report, join_bare: bool) -> Record:
    if values.get("answer") in ("reject", "ignore"):
        raise Skipped("rejected or ignored by the annotator")
    if "text" in values and "tokens" not in values and is_empty(values["text"]):
        raise Skipped("the text is empty")
    others = {key: value for key, value in values.items() if key not in _USED_UP}
    tags = _word_tags(values, join_bare)
    record = _from_tags(_with_tokens(values, tags), tags, join_bare) if tags else _from_offsets(values, report)
    if not record["text"].strip():
        raise Skipped("the text is empty")
    if any(later["start"] < earlier["end"] for earlier, later in pairwise(record["spans"])):
        report.note(NESTED)
    return others | record


def _in_order(text: str, found: Iterable[tuple[int, int, str]]) -> list[Record]:
    """By start, the longer first."""
    ordered = sorted(set(found), key=lambda entry: (entry[0], -entry[1], entry[2]))
    return [span_record(text, *entry) for entry in ordered]


def _word_tags(values: Record, join_bare: bool) -> Tags | None:
    """None where the record has spans instead: `label` holds tags in some files and spans in others."""
    tags = embedded(values.get("tags"), "tags")
    if isinstance(tags, Tags):
        return tags
    if "spans" in values and "text" in values:
        return None
    if isinstance(tags, str) and any(map(is_tag, _SEPARATOR.split(tags))):
        tags = _SEPARATOR.split(tags.strip())
    if not isinstance(tags, list) or any(isinstance(tag, list | dict | Claim) for tag in tags):
        return None
    is_split = "tokens" in values or isinstance(values.get("text"), list)
    if not is_split and not any(isinstance(tag, str) and is_tag(tag) for tag in tags):
        return None
    if join_bare and any(isinstance(tag, int) for tag in tags):
        raise BadRecord(
            "the tags are numbers without names. Write them as O, B-LOC and so on, or give the Hub's own Parquet "
            "file, which has the names."
        )
    if tags and all(tag is None for tag in tags):
        raise Skipped(HIDDEN)
    names = [as_text(tag, "a tag").strip() for tag in tags]
    return Tags([list(map(letter_first, names)) if has_letters_last(names) else names])


def _with_tokens(values: Record, tags: Tags) -> Record:
    """The words may stand under the text's name, or be written out as one text."""
    given = values.get("tokens", values.get("text"))
    if given is None:
        raise missing(values, "tokens", instead="text")
    if isinstance(given, str) and not (given.lstrip().startswith(('["', "['")) or given.strip() == "[]"):
        return values | {"tokens": words_for(given, len(tags.levels[0])) or given.split(), "raw_text": given}
    return values | {"tokens": given}


def word_offsets(values: Record, text: str) -> Record:
    """The `words` of a record that we wrote."""
    words = embedded(values.get("tokens"), "words")
    if not words or not isinstance(words, list) or not all(isinstance(pair, list) for pair in words):
        return {}
    position = 0
    for pair in words:
        if len(pair) != 2 or not all(type(n) is int for n in pair) or not position <= pair[0] < pair[1] <= len(text):
            raise BadRecord(f"words must be [start, end] pairs in the text's order, not {shorten(pair)}. Leave it out.")
        position = pair[1]
    return {"words": words}


def _words(values: Record) -> list[str]:
    if "tokens" not in values:
        raise missing(values, "text", instead="tokens")
    tokens = require_list(embedded(values["tokens"], "tokens"), "tokens")
    return [as_text(token.get("text") if isinstance(token, dict) else token, "a word").strip(" ") for token in tokens]


def pre_split(values: Record) -> Record:
    """The text and offsets of pre-split words: the file's own raw text, where the words can be found in it."""
    words = [word for word in _words(values) if word.strip()]
    raw = values.get("raw_text", values.get("text"))
    offsets = locate_words(words, raw) if isinstance(raw, str) else None
    text, offsets = (raw, offsets) if offsets else join_words(words)
    return {"text": as_text(text, "text"), "words": offsets}


def _from_tags(values: Record, tags: Tags, join_bare: bool) -> Record:
    words = _words(values)
    if len(words) != len(tags.levels[0]):
        raise BadRecord(f"has {len(words)} words and {len(tags.levels[0])} tags. Give each word one tag.")
    split = pre_split(values)
    offsets = iter(split["words"])
    places = [next(offsets) if word.strip() else None for word in words]
    found = []
    for level in (level for column in tags.levels for level in levels_of(column)):
        for first, stop, label in spans_from_tags(level, join_bare, tags.has_scheme):
            inside = [place for place in places[first:stop] if place]
            if not inside:
                raise BadRecord(f"word {first + 1} is empty and has the label {label}. Fill in the word.")
            found.append((*trimmed(split["text"], inside[0][0], inside[-1][1]), label))
    return {"text": split["text"], "spans": _in_order(split["text"], found), "words": split["words"]}


def _from_offsets(values: Record, report: Report) -> Record:
    if "text" in values:
        text = text_field(values, "text")
        words = word_offsets(values, text)
    else:
        words = pre_split(values)
        text = words["text"]
    claims = _claims(values)
    if _counts_words(values, claims):
        claims = _in_characters(values, claims)
    for claim in claims:
        _check(text, claim)
    filled = [claim for claim in claims if text[claim.start : claim.end].strip()]
    if len(filled) < len(claims):
        report.note("a blank span was dropped")
    found = [(*trimmed(text, claim.start, claim.end), label) for claim in filled for label in claim.labels]
    return {"text": text, "spans": _in_order(text, found)} | words


def _claims(values: Record) -> list[Claim]:
    if "spans" not in values and "tags" not in values and values.get("answer") != "accept":
        raise missing(values, "spans", instead="tags")
    given: Any = embedded(values.get("spans", values.get("tags")), "spans")
    if is_empty(given):
        return []
    are_spans = isinstance(given, list) and all(isinstance(item, list | dict | Claim) for item in given)
    if "spans" not in values and not are_spans and not isinstance(given, dict):
        raise BadRecord(
            f"has the label {shorten(given)} for its whole text, and this task labels words or spans. "
            "For whole texts, use --task classification."
        )
    return [claim_of(item) for item in listed_spans(given)]


def _counts_words(values: Record, claims: list[Claim]) -> bool:
    """Beside a list of words, offsets may be numbers of words. They are if they fit the words better than the text."""
    tokens = embedded(values.get("tokens"), "tokens")
    if not claims or not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
        return False
    split = pre_split(values)
    edges = {edge for word in split["words"] for edge in word}
    fits_text = all(claim.start in edges and claim.end in edges for claim in claims)
    fits_words = all(claim.end <= len(tokens) for claim in claims)
    if "text" not in values:
        return fits_words or not fits_text
    is_proven = any(claim.quote and claim.agrees_with(split["text"][claim.start : claim.end]) for claim in claims)
    return fits_words and not fits_text and not is_proven and split["text"] == values["text"]


def _in_characters(values: Record, claims: list[Claim]) -> list[Claim]:
    if any(isinstance(item, list) for item in listed_spans(values.get("spans", values.get("tags")))):
        raise BadRecord(
            "its spans are lists of word numbers, which include their end in some corpora and not in others. "
            'Write each as {"start": 0, "end": 2, "label": "PER"}, with the end left out.'
        )
    words = pre_split(values)["words"]
    for claim in claims:
        if not 0 <= claim.start < claim.end <= len(words):
            raise BadRecord(
                f"the span {claim.start}-{claim.end} fits neither the {len(words)} words nor their characters. "
                "Give the number of its first word, from 0, and of the word after its last."
            )
    return [claim._replace(start=words[claim.start][0], end=words[claim.end - 1][1]) for claim in claims]


def _check(text: str, claim: Claim) -> None:
    place = f"the span {claim.start}-{claim.end}"
    found = text[max(claim.start, 0) : max(claim.end, 0)]
    if claim.end > len(text):
        raise BadRecord(f"{place} ends past its text, which has {len(text)} characters. Mend its offsets.")
    if not 0 <= claim.start <= claim.end:
        raise BadRecord(f"{place} starts before its text or after its own end. Mend its offsets.")
    if not claim.agrees_with(found):
        raise BadRecord(
            f"{place} is {shorten(found)} in the text, but says {shorten(claim.quote)}. "
            "Mend its offsets, or leave its text out."
        )
    if found.strip() and not all(map(str.strip, claim.labels)):
        raise BadRecord(f"the span {shorten(found)} has no label. Give it one.")
