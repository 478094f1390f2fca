"""Records as CoNLL columns: a word and its IOB2 tag on each line."""

import json
from collections.abc import Iterable, Iterator
from itertools import pairwise

from toolkit.console import count, log
from toolkit.data.rows import Record, Report
from toolkit.text.words import Words, split_words

from ..examples import word_spans
from ..schemes import iob2


def _words(record: Record) -> Words:
    """The file's own words or ours, cut again wherever a span ends inside one."""
    text, edges = record["text"], {span[side] for span in record["spans"] for side in ("start", "end")}
    offsets = record.get("words") or zip(*split_words(text)[1:], strict=True)
    cuts = ([start, *(edge for edge in range(start + 1, end) if edge in edges), end] for start, end in offsets)
    parts = [pair for own in cuts for pair in pairwise(own)]
    return Words([text[start:end] for start, end in parts], [pair[0] for pair in parts], [pair[1] for pair in parts])


def conll_lines(records: Iterable[Record]) -> Iterator[str]:
    """Comments carry the raw text and any other keys, so that reading the columns gives the records back."""
    overlapping = 0
    for record in records:
        text, words = record["text"], _words(record)
        spans = word_spans(record, words, Report())
        overlapping += len(spans) < len(record["spans"])
        others = {key: value for key, value in record.items() if key not in ("text", "spans", "words")}
        if text.isprintable():
            yield f"# text = {text}"
        else:
            others["raw_text"] = text
        if others:
            yield f"# keys = {json.dumps(others, default=str)}"
        yield from map("\t".join, zip(words.words, iob2(spans, len(words.words)), strict=True))
        yield ""
    if overlapping:
        log.warning(
            f"{count(overlapping, 'record')}: columns can't hold overlapping spans, so only the longest is written."
        )
