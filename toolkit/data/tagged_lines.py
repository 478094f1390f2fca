"""Whether a text file's lines are words with their tags, as in CoNLL, and not inputs that happen to end in `B-52`."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

_TAG = re.compile(r"O|[BIESLUM]-[^\W\d]\S*")
_MOST_COLUMNS = 10
# In so many rows, a majority of O's is no accident.
_MANY_ROWS = 20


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
