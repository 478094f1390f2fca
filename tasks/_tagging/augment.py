"""Changes to a batch of tagged examples that keep a tagger from memorizing its training data."""

from typing import NamedTuple

import numpy as np

from toolkit.data.rows import Record
from toolkit.text.padding import rounded_up

_SHORTEST_BLENDED = 5


def _title_case(word: str) -> str:
    return word[0].upper() + word[1:]


_CASES = (str.upper, str.lower, _title_case)


class _Mention(NamedTuple):
    """An outermost span with all that overlap it. `spans` count from `first`, its place in the example."""

    first: int
    words: list[str]
    spans: list[list[int]]

    @property
    def label(self) -> int:
        return self.spans[0][2]


def _mentions(example: Record) -> list[_Mention]:
    mentions: list[_Mention] = []
    reached = 0
    for first, stop, label in example["spans"]:
        if first >= reached:
            mentions.append(_Mention(first, [], []))
        mention = mentions[-1]
        reached = max(reached, stop)
        mention.words[:] = example["words"][mention.first : reached]
        mention.spans.append([first - mention.first, stop - mention.first, label])
    return mentions


def swap_spans(examples: list[Record], share: float, random: np.random.Generator) -> list[Record]:
    """Mention replacement (Dai and Adel 2020): a share of the spans get the words of another with the same label."""
    # A teacher's doubts are tied to the places of words, so an example that has some stays as it is.
    mentions = [[] if "candidates" in example else _mentions(example) for example in examples]
    by_label: dict[int, list[_Mention]] = {}
    for own in mentions:
        for mention in own:
            by_label.setdefault(mention.label, []).append(mention)
    longest = rounded_up(max(len(example["words"]) for example in examples))

    swapped = []
    for example, own in zip(examples, mentions, strict=True):
        words: list[str] = []
        spans = []
        position = 0
        room = longest - len(example["words"])  # a longer row would pad all the others
        for mention in own:
            chosen = mention
            if (draw := random.random()) < share:
                others = by_label[mention.label]
                other = others[int(draw / share * len(others))]
                growth = len(other.words) - len(mention.words)
                if growth <= room:
                    chosen = other
                    room -= growth
            words += example["words"][position : mention.first]
            spans += [[len(words) + first, len(words) + stop, label] for first, stop, label in chosen.spans]
            words += chosen.words
            position = mention.first + len(mention.words)
        swapped.append(example | {"words": words + example["words"][position:], "spans": spans} if own else example)
    return swapped


def blend_names(examples: list[Record], share: float, random: np.random.Generator) -> list[Record]:
    """Coin names that are new, as they will be in use: the start of a span's word, and the end of one like it."""
    names: dict[int, list[str]] = {}
    for example in examples:
        for first, stop, label in example["spans"]:
            names.setdefault(label, []).extend(filter(_is_name, example["words"][first:stop]))

    blended = []
    for example in examples:
        words = list(example["words"])
        for first, stop, label in example["spans"]:
            places = [place for place in range(first, stop) if _is_name(example["words"][place])]
            if places and random.random() < share:
                place = places[random.integers(len(places))]
                other = names[label][random.integers(len(names[label]))]
                words[place] = words[place][: random.integers(2, 5)] + other[len(other) // 2 :]
        blended.append(example | {"words": words})
    return blended


def _is_name(word: str) -> bool:
    return len(word) >= _SHORTEST_BLENDED and word.istitle()


def recase(examples: list[Record], share: float, random: np.random.Generator) -> list[Record]:
    """A share of the examples in lower case, as in a chat, or in capitals or Title Case, as in a headline."""
    recased = []
    for example, draw in zip(examples, random.random(len(examples)), strict=True):
        change = _CASES[int(draw / share * len(_CASES)) % len(_CASES)]
        recased.append(example | {"words": list(map(change, example["words"]))} if draw < share else example)
    return recased
