"""Records as CoNLL columns: a word on each line, with an IOB2 tag for each level of nesting."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise
from tempfile import TemporaryFile

from toolkit.errors import UserError
from toolkit.io.rows import Record
from toolkit.text.offsets import covering, trimmed
from toolkit.text.words import Words, split_words

from ..schemes import WordSpan, iob2

_BREAK = re.compile("[\t\r\n]")


def conll_lines(records: Iterable[Record]) -> Iterator[str]:
    """Comments carry the raw text and any other keys, so that reading the columns gives the records back."""
    # Every row has the same columns, so the deepest nesting must be known before the first is written.
    with TemporaryFile("w+", encoding="ascii") as spool:
        depth = 1
        for record in records:
            words = _words(record)
            levels = [iob2(level, len(words.words)) for level in _levels(record, words)]
            depth = max(depth, len(levels))
            spool.write(json.dumps([_comments(record), words.words, levels]) + "\n")
        spool.seek(0)
        if depth > 1:
            yield f"# levels = {depth}"
        for comments, tokens, levels in map(json.loads, spool):
            levels += [["O"] * len(tokens)] * (depth - len(levels))
            yield from comments
            yield from map("\t".join, zip(map(_guarded, tokens), *levels, strict=True))
            yield ""


def _words(record: Record) -> Words:
    """The file's own words or ours, cut again wherever a span ends inside one, and at what would break a row."""
    text = record["text"]
    edges = {span[side] for span in record["spans"] for side in ("start", "end")}
    cuts = sorted(edges | {edge for match in _BREAK.finditer(text) for edge in match.span()})
    words = Words([], [], [])
    for start, end in record.get("words") or zip(*split_words(text)[1:], strict=True):
        for part in pairwise([start, *cuts[bisect_right(cuts, start) : bisect_left(cuts, end)], end]):
            first, last = trimmed(text, *part)
            if first < last:
                words.words.append(text[first:last])
                words.starts.append(first)
                words.ends.append(last)
    return words


def _levels(record: Record, words: Words) -> list[list[WordSpan]]:
    """Each span goes to the outermost level that is free, so an inner span stands right of its outer one."""
    levels: list[list[WordSpan]] = []
    for span in record["spans"]:
        if _BREAK.search(span["label"]):
            raise UserError(f"Columns can't hold the label {span['label']!r}. Rename it, or write JSON Lines.")
        first, stop = covering(words, span["start"], span["end"])
        if first < stop:
            free = next((level for level in levels if level[-1][1] <= first), None)
            if free is None:
                free = []
                levels.append(free)
            free.append((first, stop, span["label"]))
    return levels


def _comments(record: Record) -> list[str]:
    others = {key: value for key, value in record.items() if key not in ("text", "spans", "words")}
    comments = []
    if record["text"].isprintable():
        comments.append(f"# text = {record['text']}")
    else:
        others["raw_text"] = record["text"]
    if others:
        comments.append(f"# keys = {json.dumps(others, default=str)}")
    return comments


def _guarded(word: str) -> str:
    """At the start of a line, U+FEFF would be a byte order mark, and `# a = b` a comment."""
    return " " + word if word.startswith("\ufeff") or (word.startswith("#") and "=" in word) else word
