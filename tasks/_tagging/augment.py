"""Changes to a batch of tagged examples that keep a tagger from memorizing its training data."""

import numpy as np

from toolkit.data.rows import Record
from toolkit.text.padding import rounded_up

_SHORTEST_BLENDED = 5


def _mentions(examples: list[Record]) -> dict[int, list[list[str]]]:
    mentions: dict[int, list[list[str]]] = {}
    for example in examples:
        for first, stop, label in example["spans"]:
            mentions.setdefault(label, []).append(example["words"][first:stop])
    return mentions


def swap_spans(examples: list[Record], share: float, random: np.random.Generator) -> list[Record]:
    """Give a share of the spans the words of another with the same label, so that context has to carry the label."""
    mentions, swapped = _mentions(examples), []
    longest = rounded_up(max(len(example["words"]) for example in examples))
    for example in examples:
        words: list[str] = []
        spans, position, room = [], 0, longest - len(example["words"])
        for first, stop, label in example["spans"]:
            mention = example["words"][first:stop]
            if (draw := random.random()) < share:
                other = mentions[label][int(draw / share * len(mentions[label]))]
                if len(other) - len(mention) <= room:  # a longer row would pad all the others
                    mention, room = other, room - len(other) + len(mention)
            words += example["words"][position:first]
            spans.append([len(words), len(words) + len(mention), label])
            words += mention
            position = stop
        swapped.append({"words": words + example["words"][position:], "spans": spans})
    return swapped


def blend_names(examples: list[Record], share: float, random: np.random.Generator) -> list[Record]:
    """Coin names that are new, as they will be in use: the start of a span's word, and the end of one like it."""

    def is_name(word: str) -> bool:
        return len(word) >= _SHORTEST_BLENDED and word.istitle()

    names = {
        label: [word for mention in own for word in mention if is_name(word)]
        for label, own in _mentions(examples).items()
    }
    blended = []
    for example in examples:
        words = list(example["words"])
        for first, stop, label in example["spans"]:
            places = [place for place in range(first, stop) if is_name(words[place])]
            if places and random.random() < share:
                place, other = places[random.integers(len(places))], names[label][random.integers(len(names[label]))]
                words[place] = words[place][: random.integers(2, 5)] + other[len(other) // 2 :]
        blended.append(example | {"words": words})
    return blended


def recase(examples: list[Record], share: float, random: np.random.Generator) -> list[Record]:
    """A share of the examples in lower case, as in a chat, or in capitals, as in a headline."""
    return [
        example | {"words": list(map(str.upper if draw < share / 2 else str.lower, example["words"]))}
        if draw < share
        else example
        for example, draw in zip(examples, random.random(len(examples)), strict=True)
    ]
