"""A row of any tagged format, made into `{"text", "spans"}`."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from toolkit.data.formats.json_files import embedded
from toolkit.data.rows import NESTED, Record, Report, as_offset, as_text, missing, require_list, text_field
from toolkit.errors import BadRecord, Skipped, shorten
from toolkit.text.offsets import from_utf16, trimmed
from toolkit.text.words import join_words, locate_words

from ..schemes import spans_from_tags
from .tags import Tags, has_letters_last, letter_first, levels_of

# Keys that the readers or the annotation tools add, and that a record doesn't keep.
_USED_UP = {"text", "spans", "tokens", "tags", "words", "raw_text", "answer"}


def span(text: str, start: int, end: int, label: str) -> Record:
    return {"start": start, "end": end, "label": label, "text": text[start:end]}


def tagged_record(values: Record, report: Report, join_bare: bool) -> Record:
    if values.get("answer") in ("reject", "ignore"):
        raise Skipped("rejected or ignored by the annotator")
    others = {key: value for key, value in values.items() if key not in _USED_UP}
    listed = {name: embedded(values[name], name) for name in ("tags", "spans", "words") if name in values}
    # `label` holds tags in some files and spans in others.
    tags = listed.get("tags")
    is_tagged = isinstance(tags, list) and "tokens" in values and not any(isinstance(t, list | dict) for t in tags)
    if isinstance(tags, Tags):
        record = _from_tags(values, tags, join_bare)
    elif is_tagged and ("spans" not in values or "text" not in values):
        record = _from_tags(values, _listed_tags(require_list(tags, "tags"), join_bare), join_bare)
    else:
        text = text_field(values, "text") if "text" in values else pre_split(values)["text"]
        if "spans" not in values and "tags" not in values and values.get("answer") != "accept":
            raise missing(values, "spans", "tags")
        given = listed.get("spans", tags)
        record = {"text": text, "spans": _spans(text, require_list(given or [], "spans"), report)}
        record |= pre_split(values) if "text" not in values else word_offsets(values, text)
    if not record["text"].strip():
        raise Skipped("the text is empty")
    if any(later["start"] < earlier["end"] for earlier, later in pairwise(record["spans"])):
        report.note(NESTED)
    return others | record


def _in_order(text: str, found: Iterable[tuple[int, int, str]]) -> list[Record]:
    """By start, the longer first."""
    ordered = sorted(set(found), key=lambda entry: (entry[0], -entry[1], entry[2]))
    return [span(text, *entry) for entry in ordered]


def is_offsets(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(pair, list) for pair in value)


def word_offsets(values: Record, text: str) -> Record:
    """The `words` of a record that we wrote."""
    words = embedded(values.get("tokens"), "words")
    if not words or not is_offsets(words):
        return {}
    position = 0
    for pair in words:
        if len(pair) != 2 or not all(type(n) is int for n in pair) or not position <= pair[0] < pair[1] <= len(text):
            raise BadRecord(f"words must be [start, end] pairs in the text's order, not {shorten(pair)}. Leave it out.")
        position = pair[1]
    return {"words": words}


def _words(values: Record) -> list[str]:
    if "tokens" not in values:
        raise missing(values, "text", "tokens")
    tokens = require_list(embedded(values["tokens"], "tokens"), "tokens")
    return [as_text(token.get("text") if isinstance(token, dict) else token, "a word").strip(" ") for token in tokens]


def pre_split(values: Record) -> Record:
    """The text and offsets of pre-split words: the file's own raw text, where the words can be found in it."""
    words = [word for word in _words(values) if word.strip()]
    raw = values.get("raw_text", values.get("text"))
    offsets = locate_words(words, raw) if isinstance(raw, str) else None
    text, offsets = (raw, offsets) if offsets else join_words(words)
    return {"text": as_text(text, "text"), "words": offsets}


def _listed_tags(tags: list[Any], join_bare: bool) -> Tags:
    if join_bare and any(isinstance(tag, int) for tag in tags):
        raise BadRecord("the tags are numbers without names. Write them as O, B-LOC and so on, or use --data hf:ID.")
    names = [as_text(tag, "a tag").strip() for tag in tags]
    return Tags([list(map(letter_first, names)) if has_letters_last(names) else names])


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
            found.append((inside[0][0], inside[-1][1], label))
    return {"text": split["text"], "spans": _in_order(split["text"], found), "words": split["words"]}


def _first(values: Record, *keys: str) -> Any:
    return next((values[key] for key in keys if key in values), None)


def _spans(text: str, given: list[Any], report: Report) -> list[Record]:
    found = set()
    for item in given:
        quoted = None
        if isinstance(item, dict):
            start, end = _first(item, "start", "start_offset", "begin"), _first(item, "end", "end_offset")
            labels, quoted = _first(item, "label", "labels", "type", "tag", "entity"), item.get("text")
        elif isinstance(item, list) and len(item) == 3:
            start, end, labels = item
        else:
            raise BadRecord(f"a span is [start, end, label] or has those keys, not {shorten(item)}.")
        start, end = _placed(text, as_offset(start, "start"), as_offset(end, "end"), quoted, report)
        for label in labels if isinstance(labels, list) and labels else [labels or (0 if labels == 0 else None)]:
            if not (name := as_text(label, "label")).strip():
                raise BadRecord(f"the span {shorten(text[start:end])} has no label. Give it one.")
            found.add((start, end, name))
    return _in_order(text, found)


def _placed(text: str, start: int, end: int, quoted: object, report: Report) -> tuple[int, int]:
    if isinstance(quoted, str) and not _says(text[max(start, 0) : end], quoted):
        first, last = from_utf16(text, start), from_utf16(text, end)
        if not _says(text[first:last], quoted):
            raise BadRecord(
                f"the span {start}-{end} is {shorten(text[start:end])} in the text, but says {shorten(quoted)}. "
                "Mend its offsets, or leave its text out."
            )
        report.note("offsets counted in UTF-16 units, as a browser does, were mended")
        start, end = first, last
    if not 0 <= start < end <= len(text) or not text[start:end].strip():
        raise BadRecord(f"the span {start}-{end} holds nothing of the text, of {len(text)} characters. Mend it.")
    return trimmed(text, start, end)


def _says(found: str, quoted: str) -> bool:
    # Label Studio quotes a line break as a backslash and an n.
    return found.strip() == quoted.strip() or found.split() == quoted.replace("\\n", "\n").split()
