"""The formats of sentiment data: its own, such as the Stanford treebank's, and then those of all tagged text."""

import re

from toolkit.errors import BadRecord
from toolkit.io.formats.format import DataFile, Format
from toolkit.io.rows import Record

from ..._tagging.formats import columns
from ..._tagging.formats.parser import FORMATS, TaggingParser
from . import targets

_LABELS = {"0": "VERY_NEG", "1": "NEG", "2": "NEU", "3": "POS", "4": "VERY_POS"}
_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "\\/": "/", "\\*": "*"}
_LEAF = re.compile(r"\(([^ ()]+) ([^()]+)\)")


def _has_trees(file: DataFile) -> bool:
    return bool(file.head) and re.fullmatch(r"\(\d .*\)", file.head[0].strip()) is not None


def _tree(line: str) -> Record:
    leaves = _LEAF.findall(line)
    if not leaves or line.count("(") != line.count(")") or any(label not in _LABELS for label, _ in leaves):
        raise BadRecord("expected a whole tree with 0 to 4 on each word, such as (3 (2 a) (4 joy)). Mend that line.")
    words = [word for _, word in leaves]
    for escape, plain in _ESCAPES.items():
        words = [word.replace(escape, plain) for word in words]
    return {"tokens": words, "tags": [_LABELS[label] for label, _ in leaves]}


_TREES = Format("bracketed trees", _has_trees, lambda file: file.line_rows(_tree))


class SentimentParser(TaggingParser):
    formats = (
        *FORMATS,
        targets.SEMEVAL,
        targets.TARGET_LINES,
        _TREES,
        targets.MASKED_TARGETS,
        targets.ASPECT_COLUMNS,
        columns.POLARITIES,
    )
    shapes = (targets.TAGGED_TRIPLETS, *TaggingParser.shapes)
