"""The formats that only sentiment data has: SemEval's XML, `sentence####word=TAG` lines, and bracketed trees."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from toolkit.data.files import first_line, lines, read_text, suffix
from toolkit.data.formats.format import Format
from toolkit.data.rows import Record, Row
from toolkit.errors import BadRecord, UserError, shorten

from .._tagging.formats import word_rows
from .._tagging.formats.reader import TaggingReader

_TREE_LABELS = {"0": "VERY_NEG", "1": "NEG", "2": "NEU", "3": "POS", "4": "VERY_POS"}
_POLARITIES = {"positive": "POS", "negative": "NEG", "neutral": "NEU", "conflict": "CONFLICT"}
_TREE_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "\\/": "/", "\\*": "*"}
_LEAF = re.compile(r"\(([^ ()]+) ([^()]+)\)")


def review_rows(path: Path, encoding: str) -> Iterator[Row] | None:
    """None where the file is in none of these formats."""
    if suffix(path) in ("json", "jsonl", "csv", "xlsx", "xlsm", "parquet"):
        return None
    line = first_line(path, encoding)
    if suffix(path) == "xml" or line.startswith("<?xml"):
        return _semeval_rows(path, encoding)
    if re.search(r"####\S+=", line):
        return _line_rows(path, encoding, _target_line)
    return _line_rows(path, encoding, _tree) if re.match(r"\(\d .*\)\s*$", line) else None


def _line_rows(path: Path, encoding: str, parse: Callable[[str], Record]) -> Iterator[Row]:
    for number, line in lines(path, encoding, newline=""):
        if line.strip():
            try:
                yield Row(parse(line.strip()), path, f"line {number}")
            except BadRecord as error:
                yield Row({}, path, f"line {number}", error)


def _target_line(line: str) -> Record:
    text, mark, tagged = line.rpartition("####")
    pairs = [pair.rpartition("=") for pair in tagged.split()]
    if not mark or not all(word and tag for word, _, tag in pairs):
        raise BadRecord(f"expected sentence####word=TAG word=TAG, not {shorten(line)}. Mend that line.")
    return {"raw_text": text, "tokens": [pair[0] for pair in pairs], "tags": [pair[2] for pair in pairs]}


def _tree(line: str) -> Record:
    leaves = _LEAF.findall(line)
    if not leaves or line.count("(") != line.count(")") or any(label not in _TREE_LABELS for label, _ in leaves):
        raise BadRecord("expected a whole tree with 0 to 4 on each word, such as (3 (2 a) (4 joy)). Mend that line.")
    words = [word for _, word in leaves]
    for escape, plain in _TREE_ESCAPES.items():
        words = [word.replace(escape, plain) for word in words]
    return {"tokens": words, "tags": [_TREE_LABELS[label] for label, _ in leaves]}


def _semeval_rows(path: Path, encoding: str) -> Iterator[Row]:
    from defusedxml import DefusedXmlException, ElementTree

    try:
        root = ElementTree.fromstring(read_text(path, encoding).lstrip())
    except ElementTree.ParseError as error:
        raise UserError(f"{path} is not valid XML ({error}). Mend it there.") from None
    except DefusedXmlException:
        raise UserError(f"{path} declares XML entities, and the limit on those is none. Write them out.") from None
    for number, sentence in enumerate(root.iter("sentence"), 1):
        # 2014 has aspect terms. Later years have opinions, whose target may be left unsaid.
        targets = [*sentence.iter("aspectTerm"), *sentence.iter("Opinion")]
        spans = [_target(target) for target in targets if target.get("term", target.get("target", "NULL")) != "NULL"]
        named = {"id": sentence.get("id")} if sentence.get("id") else {}
        yield Row(named | {"text": sentence.findtext("text"), "spans": spans}, path, f"sentence {number}")


def _target(element: Any) -> Record:
    polarity = element.get("polarity")
    term = element.get("term", element.get("target"))
    return {
        "start": element.get("from"),
        "end": element.get("to"),
        "label": _POLARITIES.get(polarity, polarity),
        "text": term,
    }


_REVIEWS = Format(
    "reviews",
    lambda file: review_rows(file.path, file.encoding) is not None,
    lambda file: review_rows(file.path, file.encoding) or (),
)


class SentimentReader(TaggingReader):
    formats = (_REVIEWS, word_rows.POLARITIES)
