"""Tags as files spell them: telling them from words, and making them the `O` and `B-LOC` that the schemes read."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from toolkit.text.words import has_unspaced_script

from ..schemes import is_outside, is_prefixed

_SUFFIXED = re.compile(r"(\w.*)[-_]([BIESLUM])", re.DOTALL)
# The phrases of CoNLL's chunk columns, English and German.
_CHUNKS = frozenset(
    ("NP", "VP", "PP", "ADJP", "ADVP", "AP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "CLS", "NC", "VC", "PC")
)
#: What some files write for O, beside tags that have a scheme's letter.
BLANKS = ("_", "-", "--")
_TAG = re.compile(r"O|[BIESLUM]-[^\W\d]\S*")
_MOST_COLUMNS = 10
# In so many rows, a majority of O's is no accident.
_MANY_ROWS = 20


@dataclass(frozen=True)
class Tags:
    """A sentence's tags, for each level of nesting. `has_scheme` says that its file has tags like `B-LOC`."""

    levels: list[list[str]]
    has_scheme: bool = False


def is_tag(cell: str) -> bool:
    return is_outside(cell) or is_prefixed(cell)


def is_named(tag: str) -> bool:
    """`B-LOC`, and not a lone `B`."""
    return len(tag) > 2 and is_prefixed(tag)


def is_suffixed(tag: str) -> bool:
    """`LOC-B` or `LOC_B`."""
    return _SUFFIXED.fullmatch(tag) is not None


def letter_first(tag: str) -> str:
    match = _SUFFIXED.fullmatch(tag)
    return f"{match[2]}-{match[1]}" if match else tag


def has_letters_last(tags: Sequence[str]) -> bool:
    """Whether most of the labelled words are tagged like `LOC-B`, and some of them begin a span."""
    labelled = [tag for tag in tags if not is_outside(tag) and tag not in BLANKS]
    suffixed = [tag for tag in labelled if is_suffixed(tag)]
    return 2 * len(suffixed) > len(labelled) and len(suffixed) > sum(map(is_named, labelled))


def are_chunks(labels: Sequence[str]) -> bool:
    """Whether these are the labels of phrases, which CoNLL's files have beside their entities."""
    return 2 * sum(label in _CHUNKS for label in labels) > len(labels)


def words_for(text: str, tags: int) -> list[str] | None:
    """The text's words or else its characters, if they are as many as the tags."""
    words = text.split()
    if len(words) == tags:
        return words
    characters = list("".join(words))
    return characters if len(characters) == tags and has_unspaced_script(text) else None


def levels_of(tags: Sequence[str]) -> list[list[str]]:
    """One sequence for each level of nesting, from tags that list a word's levels, as `I-ORG|B-LOC` does."""
    split = [_levels(tag) for tag in tags]
    return [list(level) for level in zip_longest(*split, fillvalue="O")]


def _levels(tag: str) -> list[str]:
    parts = tag.split("|")
    return parts if all(map(is_tag, parts)) else [tag]


def are_tagged_words(lines: Sequence[str]) -> bool:
    """Nearly all lines must have as many columns and end in a tag, and the tags must behave as tags do."""
    lines = [line for line in lines if not line.startswith(("#", "-DOCSTART-"))]
    rows = [line.strip().split("\t" if "\t" in line.strip() else None) for line in lines]
    tagged = [row for row in rows if 1 < len(row) <= _MOST_COLUMNS and _TAG.fullmatch(row[-1].strip())]
    alike = max(Counter(map(len, tagged)).values(), default=0)
    tags = [row[-1].strip() for row in tagged]
    if alike < 0.95 * len(rows) or len(set(tags)) < 2:
        return False
    goes_on = any(first[0] == "B" and then[0] in "IMEL" and first[1:] == then[1:] for first, then in pairwise(tags))
    has_punctuation = any(not any(map(str.isalnum, row[0])) for row in tagged)
    is_mostly_outside = len(tags) >= _MANY_ROWS and 2 * tags.count("O") > len(tags)
    has_capital_label = "O" in tags and any(re.fullmatch("[BI]-[A-Z]{3,}", tag) for tag in tags)
    has_tabs = all("\t" in line.strip() for line in lines)
    return goes_on or has_punctuation or is_mostly_outside or has_capital_label or has_tabs
