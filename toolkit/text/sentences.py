"""Text to sentences. Taggers' windows and the reader's features depend on the cuts: they are part of the format."""

import re
from collections.abc import Iterator

import regex

_BREAK = regex.compile(r"[.!?…।؟]['\"’”»)\]]{0,3}(\s+)(?=[^\s\p{Ll}])|[。！？]['\"’”」』）]{0,3}+(\s*+)(?![。！？])")
_ABBREVIATION = regex.compile(
    r"(?:^|[\s(.])(?:\p{L}|[0-9]{1,2}|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sra?|No|Nr|Mme|Gen|Sen|Gov|Rev|vs|ca|bzw)\.$"
)


def split_sentences(text: str) -> Iterator[tuple[int, int]]:
    """The offsets of each sentence, without the whitespace around it. A line break ends a sentence."""
    for line in re.finditer(r"\S(?:[^\n\r]*\S)?", text):
        start = line.start()
        for match in _BREAK.finditer(text, line.start(), line.end()):
            end, following = match.span(match.lastindex or 0)
            if not _ABBREVIATION.search(text[max(start, end - 6) : end]):
                yield start, end
                start = following
        if start < line.end():
            yield start, line.end()
