"""Puts a sentence's tags into its translation by attention (detag and project, Hanneman and Dinu 2020)."""

from typing import NamedTuple

import numpy as np


class Tag(NamedTuple):
    """`place` is the unit of the source that follows it. One that `stands_alone` has a space on both sides."""

    place: int
    text: str
    stands_alone: bool


def insert_tags(parts: list[str], tags: list[Tag], alignment: np.ndarray) -> str:
    """`parts` are whitespace and words in turn, and `alignment` is (words, units of the source).

    A tag goes where the least attention crosses it. Tags keep their order, so markup stays well formed.
    """
    before_gap = [""] * (len(alignment) + 1)
    after_gap = before_gap.copy()
    place = 0
    for tag in tags:
        leaning = alignment[:, : tag.place].sum(1) - alignment[:, tag.place :].sum(1)
        agreement = np.concatenate([[0], leaning.cumsum()])
        place += int(agreement[place:].argmax())
        if tag.text.startswith("</") and not after_gap[place]:
            before_gap[place] += " " * tag.stands_alone + tag.text
        else:
            after_gap[place] += tag.text + " " * tag.stands_alone
    tagged = parts.copy()
    tagged[::2] = map("".join, zip(before_gap, parts[::2], after_gap, strict=True))
    return "".join(tagged)
