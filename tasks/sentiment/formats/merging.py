"""Some formats repeat a sentence for each of its targets."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from toolkit.data.rows import Row


def merged(rows: Iterable[Row]) -> Iterator[Row]:
    """One row for neighbours with the same text, since each alone would teach that the others' targets are none."""
    for _, group in groupby(rows, lambda row: object() if row.error else row.values["text"]):
        first, *others = group
        for other in others:
            first.values["spans"] += other.values["spans"]
        yield first
