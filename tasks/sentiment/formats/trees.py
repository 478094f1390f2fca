"""The Stanford Sentiment Treebank's bracketed trees, with 0 to 4 on every word."""

import re

from toolkit.data.formats.format import DataFile, Format
from toolkit.data.rows import Record
from toolkit.errors import BadRecord

_LABELS = {"0": "VERY_NEG", "1": "NEG", "2": "NEU", "3": "POS", "4": "VERY_POS"}
_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "\\/": "/", "\\*": "*"}
_LEAF = re.compile(r"\(([^ ()]+) ([^()]+)\)")


def _recognizes(file: DataFile) -> bool:
    return bool(file.head) and re.fullmatch(r"\(\d .*\)", file.head[0].strip()) is not None


def _tree(line: str) -> Record:
    leaves = _LEAF.findall(line)
    if not leaves or line.count("(") != line.count(")") or any(label not in _LABELS for label, _ in leaves):
        raise BadRecord("expected a whole tree with 0 to 4 on each word, such as (3 (2 a) (4 joy)). Mend that line.")
    words = [word for _, word in leaves]
    for escape, plain in _ESCAPES.items():
        words = [word.replace(escape, plain) for word in words]
    return {"tokens": words, "tags": [_LABELS[label] for label, _ in leaves]}


FORMAT = Format("bracketed trees", _recognizes, lambda file: file.line_rows(_tree))
