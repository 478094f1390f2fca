"""What the model reads at once, and how its output gets back all that was taken out of it."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Literal, NamedTuple

import numpy as np

from toolkit.decoding.phrases import Phrase
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.words import gaps_and_words, has_unspaced_script, nfc, takes_space

from .._generation.task import Output, piece_attention, plain_units
from .casing import Casing, in_capitals, restyled
from .glossary import Term
from .placeholders import StandIn

_MOST_REPEATS = 3
#: Makes a sentence's words safe to stand in a kind of document.
Escape = Callable[[list[str]], list[str]]


class Tag(NamedTuple):
    """`place` is the unit of the source that follows it. It leans on a word, or stands in the place of a gap."""

    place: int
    text: str
    leans_on: Literal["previous", "next", "gap"]


class Wrap(NamedTuple):
    place: int
    text: str


def insert_tags(parts: list[str], tags: list[Tag], alignment: np.ndarray) -> str:
    """`parts` are whitespace and words in turn, and `alignment` is (words, units of the source).

    A tag goes where the least attention crosses it. Tags keep their order, so markup stays well formed, and two with
    words between them keep one there, so no link is left without a text.
    """
    words, units = alignment.shape
    gaps = parts[::2]
    before_gap = [""] * (words + 1)
    after_gap = before_gap.copy()
    # Markdown's emphasis can't open before a comma, or inside a word.
    is_tight = np.array([False, *(not gap for gap in gaps[1:-1]), False][: words + 1])
    later_places = sorted({units, *(tag.place for tag in tags)})
    place = source_place = 0
    for tag in tags:
        leaning = alignment[:, : tag.place].sum(1) - alignment[:, tag.place :].sum(1)
        agreement = np.concatenate([[0], leaning.cumsum()]) - is_tight * (tag.leans_on != "previous")
        first = min(place + (tag.place > source_place), words)
        last = max(first, words - (len(later_places) - 1 - bisect_left(later_places, tag.place)))
        place = first + int(agreement[first : last + 1].argmax())
        source_place = tag.place
        if tag.leans_on == "gap":
            gaps[place] = gaps[place].removeprefix(" ")
        if tag.leans_on != "next" and not after_gap[place]:
            before_gap[place] += tag.text
        else:
            after_gap[place] += tag.text
    tagged = parts.copy()
    tagged[::2] = map("".join, zip(before_gap, gaps, after_gap, strict=True))
    return "".join(tagged)


def _wrapped(parts: list[str], wraps: list[Wrap], units: int) -> list[str]:
    """With line breaks about where the source had them. A line that began with `-` or `1.` would be a list's item."""
    free = [index for index in range(2, len(parts) - 1, 2) if parts[index] and parts[index + 1][:1].isalpha()]
    wrapped = parts.copy()
    for place, text in wraps[: len(free)]:
        nearest = min(free, key=lambda index: abs(index / len(parts) - place / units))
        free.remove(nearest)
        wrapped[nearest] = text
    return wrapped


@dataclass
class Segment:
    """A sentence, or a part of a long one."""

    source: list[str]
    stand_ins: list[StandIn] = field(default_factory=list)
    tags: list[Tag] = field(default_factory=list)
    wraps: list[Wrap] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)
    casing: Casing = Casing()
    #: The units that are shown to the model in the place of some of the source's.
    substitutes: dict[int, list[str]] = field(default_factory=dict)

    @property
    def shown(self) -> list[str]:
        if not self.substitutes:
            return self.source
        return [unit for place in range(len(self.source)) for unit in self._shown_at(place)]

    def _shown_at(self, place: int) -> list[str]:
        return self.substitutes.get(place, [self.source[place]])

    def is_met_by(self, output: Output) -> bool:
        """Whether the output holds every term, and every stand-in just once and in an order that will do."""
        if self.stand_ins:
            written = self._stand_in_pattern().findall(output.text)
            ordered = [one.word for one in self.stand_ins if one.is_ordered]
            if sorted(written) != sorted(one.word for one in self.stand_ins):
                return False
            if [word for word in written if word in ordered] != ordered:
                return False
        return not self._missing(output.text)

    def show_targets(self, output: Output) -> None:
        """Put the target terms that this output lacks into the source, for the pointer to copy."""
        for term in self._missing(output.text):
            self.substitutes |= {place: [] for place in range(term.first, term.stop)}
            self.substitutes[term.first] = plain_units(term.targets[0])

    def _missing(self, text: str) -> list[Term]:
        """The terms that this text lacks. One that recurs is looked for once."""
        distinct = {tuple(term.targets): term for term in self.terms}
        lacking = {targets for targets, term in distinct.items() if not term.is_in(text)}
        return [term for term in self.terms if tuple(term.targets) in lacking]

    def phrases(self, tokenizer: Tokenizer) -> list[Phrase]:
        phrases = [Phrase(tokenizer.encode(one.word), one.is_ordered) for one in self.stand_ins]
        # The pointer copies a term that is shown often, so the search need not wait for each occurrence.
        times = Counter(term.targets[0] for term in self.terms)
        for target in Counter({own: min(number, _MOST_REPEATS) for own, number in times.items()}).elements():
            # A term such as `.NET` has no space of its own before it.
            space = [] if takes_space(target) or has_unspaced_script(target[0]) else [" "]
            phrases.append(Phrase(tokenizer.encode_units(space + plain_units(target))))
        return phrases

    @property
    def needs_attention(self) -> bool:
        return bool(self.tags or self.casing.stressed)

    def is_unchanged_in(self, output: Output) -> bool:
        has_its_letters = "".join(output.text.split()) == "".join("".join(self.source).split())
        return has_its_letters and plain_units(output.text) == self.source and not self._missing(output.text)

    def translation(self, output: Output, tokenizer: Tokenizer, language: str, escape: Escape) -> str:
        """The output with its case, placeholders and tags. What even a constrained search left out comes last."""
        text = output.text.replace("\n", " ")
        if escape is list and self.casing == Casing() and not (self.stand_ins or self.tags or self.terms or self.wraps):
            return text
        parts = gaps_and_words(" ".join(text.split()))
        alignment = self._alignment(output, parts[1::2], tokenizer) if self.needs_attention else None
        parts[1::2] = escape(self._recased(parts[1::2], alignment, language))
        parts[1::2], unplaced = self._with_originals(parts[1::2])
        parts = _wrapped(parts, self.wraps, len(self.source))
        missing = escape(list(dict.fromkeys(term.targets[0] for term in self._missing(text))))
        text = "".join(parts) if alignment is None else insert_tags(parts, self.tags, alignment)
        return " ".join([text, *unplaced, *missing]).strip()

    def _recased(self, words: list[str], alignment: np.ndarray | None, language: str) -> list[str]:
        """Stand-ins and a glossary's targets stay as they are written."""
        recased = restyled(words, self.casing.style, language)
        if alignment is not None and self.casing.stressed:
            looked_at = alignment[:, self.casing.stressed]  # (words, stressed units)
            is_stressed = np.isin(alignment.argmax(1), self.casing.stressed) & (looked_at.max(1, initial=0) > 0.4)
            is_stressed[looked_at.argmax(0) if words else []] = True
            recased = [
                in_capitals(word, language) if own else word for word, own in zip(words, is_stressed, strict=True)
            ]
        fixed = {word for term in self.terms for target in term.targets for word in gaps_and_words(target)[1::2]}
        return [
            word if word in fixed or self.stand_ins_of([word]) else own
            for word, own in zip(words, recased, strict=True)
        ]

    def stand_ins_of(self, units: list[str]) -> list[StandIn]:
        """A number may be only a part of its unit, as in `%d.5`."""
        written = set(self._stand_in_pattern().findall(" ".join(units))) if self.stand_ins else ()
        return [one for one in self.stand_ins if one.word in written]

    def readable(self, words: list[str]) -> list[str]:
        """Words of the source or the output, as they are drawn."""
        return self._with_originals(words)[0]

    def _stand_in_pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(rf"(?<![0-9]){one.word}(?![0-9])" for one in self.stand_ins))

    def _with_originals(self, words: list[str]) -> tuple[list[str], list[str]]:
        """The words with each placeholder put back once, and the placeholders whose stand-in isn't there."""
        if not self.stand_ins:
            return words, []
        waiting = {one.word: one.original for one in self.stand_ins}
        ordered = [one.word for one in self.stand_ins if one.is_ordered]

        def original(match: re.Match[str]) -> str:
            word = next((word for word in ordered if word in waiting), "") if match[0] in ordered else match[0]
            return waiting.pop(word, "")

        pattern = self._stand_in_pattern()
        return [pattern.sub(original, word) for word in words], list(waiting.values())

    def _alignment(self, output: Output, words: list[str], tokenizer: Tokenizer) -> np.ndarray:
        """(words of the output, units of the source): where each word looked."""
        sizes = [len(tokenizer.encode_units(self._shown_at(place))) for place in range(len(self.source))]
        if not words or output.traces["attention"].shape[1] < sum(sizes):
            # A model without attention is taken to keep the order of the words.
            return np.eye(len(sizes))[np.arange(len(words)) * len(sizes) // max(len(words), 1)]
        unit_of_piece = np.repeat(np.arange(len(sizes)), sizes)
        by_unit = piece_attention(output)[:, : sum(sizes)] @ np.eye(len(sizes))[unit_of_piece]
        # A word is placed by its first piece, at which the decoder chose it.
        piece_ends = np.cumsum([len(b"".join(tokenizer.piece_bytes[piece].split())) for piece in output.pieces])
        word_starts = list(accumulate(map(ink_size, words[:-1]), initial=0))
        return np.asarray(by_unit[np.searchsorted(piece_ends[:-1], word_starts, "right")])


def ink_size(text: str) -> int:
    """Bytes other than whitespace, which are the same in a text, its units and its pieces."""
    return len("".join(nfc(text).split()).encode(errors="replace"))
