"""Tag schemes: from any file's tags to spans of words, and from spans to the tags that the CRF uses."""

import re
from collections.abc import Sequence

import numpy as np

from toolkit.errors import BadRecord

# First word, one past the last word, label.
WordSpan = tuple[int, int, str]

_PREFIXED = re.compile(r"([BIESLUMT])(?:[-_](.+))?", re.IGNORECASE | re.DOTALL)
UNNAMED = "ENTITY"


def is_outside(tag: str) -> bool:
    return tag in ("O", "o")


def is_prefixed(tag: str) -> bool:
    return tag in ("B", "I") or (len(tag) > 2 and _PREFIXED.fullmatch(tag) is not None)


def spans_from_tags(tags: Sequence[str], join_bare: bool, prefixed: bool = False) -> list[WordSpan]:
    """Reads IOB1, IOB2, BIOES, BILOU, BMES and `T-POS`, which never disagree about a tag sequence.

    Neighbours with the same bare label are one span if `join_bare`. `prefixed` says that the file has prefixes.
    """
    prefixed = prefixed or any(len(tag) > 2 and is_prefixed(tag) for tag in tags)
    spans: list[WordSpan] = []
    is_open = False
    for index, tag in enumerate(tags):
        if is_outside(tag):
            is_open = False
            continue
        if is_prefixed(tag) and (prefixed or join_bare):
            role = tag[0].upper()
            label = tag[2:].strip() or UNNAMED
        elif prefixed or not tag:
            raise BadRecord(f"word {index + 1} has the tag {tag!r}, which is neither O nor like B-LOC. Mend it.")
        else:
            role = "I" if join_bare else "S"
            label = tag
        if is_open and role not in "BSU" and spans[-1][2] == label:
            spans[-1] = (spans[-1][0], index + 1, label)
        else:
            spans.append((index, index + 1, label))
        is_open = role not in "ELSU"
    return spans


def iob2(spans: Sequence[WordSpan], length: int) -> list[str]:
    tags = ["O"] * length
    for first, stop, label in spans:
        tags[first:stop] = [f"B-{label}"] + [f"I-{label}"] * (stop - first - 1)
    return tags


# The CRF's tags: 0 is outside, and label n has the four tags from 1 + 4n on.
BEGIN, INSIDE, END, SINGLE = range(4)


def tag_count(labels: int) -> int:
    return 1 + 4 * labels


def of_level(name: str, level: int) -> str:
    """The key of one level's array in a batch: `tags`, `tags_1`, `tags_2`."""
    return f"{name}_{level}" if level else name


def tag_ids(spans: Sequence[Sequence[int]], length: int) -> list[int]:
    """From (first, stop, label's index)."""
    tags = [0] * length
    for first, stop, label in spans:
        roles = [SINGLE] if stop - first == 1 else [BEGIN, *[INSIDE] * (stop - first - 2), END]
        tags[first:stop] = [1 + 4 * label + role for role in roles]
    return tags


def spans_from_ids(tags: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The row, first word, last word and label's index of every span in legal tag sequences, (B, T)."""
    labels, roles = np.divmod(tags - 1, 4)
    rows, firsts = np.nonzero((tags > 0) & ((roles == BEGIN) | (roles == SINGLE)))
    _, lasts = np.nonzero((tags > 0) & (roles >= END))
    return rows, firsts, lasts, labels[rows, firsts]


def allowed_transitions(labels: int) -> np.ndarray:
    """(L + 1, L + 1), from row to column. The last index is the edge of the text, which behaves like outside."""
    label, role = np.divmod(np.arange(-1, 4 * labels + 1), 4)
    role[-1] = SINGLE
    is_open = role <= INSIDE
    continues = (role == INSIDE) | (role == END)
    return np.where(is_open[:, None], continues & (label[:, None] == label), ~continues)
