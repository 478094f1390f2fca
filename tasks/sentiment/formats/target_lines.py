"""`sentence####` and then its targets: as `word=TAG` pairs, ASTE's triplets, or ASQP's tuples of words."""

import re
from typing import Any

from toolkit.data.formats.format import DataFile, Format
from toolkit.data.formats.json_files import embedded
from toolkit.data.rows import Record
from toolkit.errors import BadRecord, shorten

from .polarities import is_polarity, polarity

Place = tuple[int, int]

_MARK = "####"
_TARGETS = re.compile(r"####\s?(\[|[^\s=]{0,100}=)")


def _recognizes(file: DataFile) -> bool:
    return 2 * sum(_TARGETS.search(line) is not None for line in file.head) > len(file.head)


def _line(line: str) -> Record:
    text, mark, rest = line.partition(_MARK)
    while rest.startswith("#") and not text.startswith("#"):  # the sentence ends in #
        text += "#"
        rest = rest[1:]
    # A further part holds the opinion words.
    targets = rest.partition(_MARK)[0].strip()
    if mark and targets.startswith("[") and targets.endswith("]"):
        listed = embedded(targets, "the list of targets")
        words = [match.span() for match in re.finditer("[^ ]+", text)]
        return {"text": text.rstrip(), "spans": [span for target in listed for span in _spans(target, text, words)]}
    pairs = [pair.rpartition("=") for pair in targets.split()]
    if not pairs or not all(word and tag for word, _, tag in pairs):
        raise BadRecord(f"expected sentence####word=TAG word=TAG, or triplets, not {shorten(line)}. Mend that line.")
    return {"raw_text": text, "tokens": [pair[0] for pair in pairs], "tags": [pair[2] for pair in pairs]}


def _spans(target: Any, text: str, words: list[Place]) -> list[Record]:
    """None for a target that is left unsaid."""
    labels = [item for item in target[1:] if is_polarity(item)] if isinstance(target, list) else []
    if not labels:
        raise BadRecord(f"expected a target and its polarity, as in ([1], [3], 'NEG'), not {shorten(target)}. Mend it.")
    if target[0] in ("NULL", [-1], [-1, -1], []):
        return []
    start, end = _quoted_place(target[0], text) if isinstance(target[0], str) else _numbered_place(target[0], words)
    return [{"start": start, "end": end, "label": polarity(labels[0]), "text": text[start:end]}]


def _numbered_place(numbers: Any, words: list[Place]) -> Place:
    """From the numbers of all of a target's words, or of its first and last."""
    if not isinstance(numbers, list) or not all(type(n) is int and 0 <= n < len(words) for n in numbers):
        raise BadRecord(f"the target {shorten(numbers)} isn't among the sentence's {len(words)} words. Mend it.")
    return words[min(numbers)][0], words[max(numbers)][1]


def _quoted_place(quote: str, text: str) -> Place:
    """The first place, as whole words if there is one."""
    escaped = re.escape(quote.strip())
    match = re.search(rf"(?<!\w){escaped}(?!\w)", text, re.IGNORECASE) or re.search(escaped, text, re.IGNORECASE)
    if not match:
        raise BadRecord(f"the target {shorten(quote)} is not in its sentence. Copy it from there, or write NULL.")
    return match.span()


FORMAT = Format("sentence####targets", _recognizes, lambda file: file.line_rows(_line))
