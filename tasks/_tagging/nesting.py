"""Overlapping spans, as levels that are each flat.

Level 0 holds the outermost spans. In each further level, a span gives way to those just inside it, and a span with
none inside stays. So every level is a full tagging of the text and learns from all of the data, not only from the few
nested spans:

    words      the  Bank  of  England  and  Oslo
    level 0         [ORG            ]       [LOC]
    level 1                   [LOC  ]       [LOC]
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

# Anything that begins with a start and an exclusive end.
Span = TypeVar("Span", bound=Sequence[Any])
# A kind of overlap that is rarer than this share of the spans is more likely a slip than something to learn.
LEAST_SHARE = 0.002


class Found(NamedTuple):
    """A span that one level predicts, in characters. Plain tuples of this shape serve too."""

    start: int
    end: int
    label: int
    level: int
    probability: float


def in_order(spans: Iterable[Span]) -> list[Span]:
    """By start, the longer first."""
    return sorted(spans, key=lambda span: (span[0], -span[1], span[2]))


def take_free(spans: Iterable[Span], taken: bytearray) -> tuple[list[Span], list[Span]]:
    """The spans that in turn find their place free, and the others."""
    placed = []
    others = []
    for span in spans:
        start, end = span[:2]
        if taken.find(1, start, end) < 0:
            taken[start:end] = b"\1" * (end - start)
            placed.append(span)
        else:
            others.append(span)
    return placed, others


def by_depth(spans: Iterable[Span]) -> list[list[Span]]:
    """Each span once, in flat layers, outermost first. Of two that cross, the longer counts as the outer one."""
    waiting = in_order(spans)
    if all(earlier[1] <= later[0] for earlier, later in pairwise(waiting)):
        return [waiting] if waiting else []
    waiting.sort(key=lambda span: span[0] - span[1])
    length = max(span[1] for span in waiting)
    layers = []
    while waiting:
        layer, waiting = take_free(waiting, bytearray(length))
        layers.append(in_order(layer))
    return layers


def by_level(spans: Iterable[Span], levels: int, length: int) -> list[list[Span]]:
    """What each level is trained on: the spans of its depth, and those further out wherever there is still room."""
    layers = by_depth(spans)
    deepest_first = ((span for layer in reversed(layers[: level + 1]) for span in layer) for level in range(levels))
    return [take_free(candidates, bytearray(length))[0] for candidates in deepest_first]


def _tangled(outer: Sequence[Any], later: Sequence[Any]) -> bool:
    """Of two spans in order: whether they cross, or have the same edges. No tree holds both."""
    return later[0] < outer[1] < later[1] or (outer[0], outer[1]) == (later[0], later[1])


class Overlaps:
    """Counts how the spans of the training data overlap."""

    def __init__(self) -> None:
        self._depths: Counter[int] = Counter()
        self._tangled = 0

    def add(self, spans: Iterable[Sequence[Any]]) -> None:
        layers = by_depth(spans)
        self._depths.update({depth: len(layer) for depth, layer in enumerate(layers)})
        if len(layers) > 1:
            around: list[Sequence[Any]] = []
            for span in in_order(span for layer in layers for span in layer):
                around = [outer for outer in around if outer[1] > span[0]]
                self._tangled += any(_tangled(outer, span) for outer in around)
                around.append(span)

    @property
    def levels(self) -> int:
        least = LEAST_SHARE * self._depths.total()
        return max((depth + 1 for depth, number in self._depths.items() if number >= least), default=1)

    @property
    def tangled(self) -> bool:
        return self._tangled > LEAST_SHARE * self._depths.total()


def merge_levels(found: Iterable[Found], tangled: bool) -> list[Found]:
    """The distinct spans of all levels, in order. Of a tangled pair the likelier wins, unless the data has such."""
    best: dict[tuple[int, int, int], Found] = {}
    for span in sorted(found, key=lambda span: span[4]):
        best[span[:3]] = span
    spans = in_order(best.values())
    if tangled:
        return spans
    losers = set()
    around: list[Found] = []
    for span in spans:
        around = [outer for outer in around if outer[1] > span[0] and outer not in losers]
        rivals = [outer for outer in around if _tangled(outer, span)]
        if all(rival[4] < span[4] for rival in rivals):
            losers.update(rivals)
            around.append(span)
        else:
            losers.add(span)
    return [span for span in spans if span not in losers]
