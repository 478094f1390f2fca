"""A text as the sentences that the model reads, and their translations as a text again."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from toolkit.decoding.phrases import Phrase
from toolkit.text.segmentation import segment_sentences
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.words import Splitter, gaps_and_words, has_unspaced_script, nfc, takes_space

from .._generation.task import Output, piece_attention, plain_units
from .glossary import Glossary, Term
from .placeholders import Mark, StandIn, StandIns, find_marks, masked

_MOST_REPEATS = 3
# Marks a stand-in's two ends, so that it stays a word of its own where a tag was all that parted it from another.
_APART = "\uffff"
_BETWEEN_LETTERS = re.compile(rf"(?<=[^\W\u2e80-\ufffe]){_APART}+(?=[^\W\u2e80-\ufffe])")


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


@dataclass
class Segment:
    """What the model reads at once: a sentence, or a part of a long one. `gap` comes before it, untranslated."""

    gap: str
    source: list[str]
    stand_ins: list[StandIn] = field(default_factory=list)
    tags: list[Tag] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)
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

    def translation(self, output: Output, tokenizer: Tokenizer) -> str:
        """The output with its placeholders and tags. What even a constrained search left out comes last."""
        text = output.text.replace("\n", " ")
        if not (self.stand_ins or self.tags or self.terms):
            return text
        parts = gaps_and_words(" ".join(text.split()))
        alignment = self._alignment(output, parts[1::2], tokenizer) if self.tags else None
        parts[1::2], unplaced = self._with_originals(parts[1::2])
        missing = dict.fromkeys(term.targets[0] for term in self._missing(text))
        text = "".join(parts) if alignment is None else insert_tags(parts, self.tags, alignment)
        return " ".join([text, *unplaced, *missing]).strip()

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
        word_starts = list(accumulate(map(_size, words[:-1]), initial=0))
        return np.asarray(by_unit[np.searchsorted(piece_ends[:-1], word_starts, "right")])


def _size(text: str) -> int:
    """Bytes other than whitespace, which are the same in a text, its units and its pieces."""
    return len("".join(nfc(text).split()).encode(errors="replace"))


def split_segments(
    text: str,
    language: str,
    glossary: Glossary | None,
    splitter: Splitter,
    fit_source: Callable[[list[str]], list[str]],
    most: int,
) -> tuple[list[Segment], str]:
    """The segments, and what follows the last. `fit_source` gives as many of up to `most` units as are read at once."""
    marks = find_marks(text)
    segments: list[Segment] = []
    position = 0
    for start, end in segment_sentences(masked(text, marks), language):
        inside = marks[bisect_left(marks, (start,)) : bisect_left(marks, (end,))]
        if inside and not any(letter.isalpha() for part in _between(text, start, end, inside) for letter in part):
            continue  # there is nothing to translate
        sentence = _sentence(text, start, end, inside, splitter)
        sentence.gap = text[position:start]
        sentence.terms = list(glossary.find(sentence.source)) if glossary else []
        segments += _parts(sentence, fit_source, most)
        position = end
    return segments, text[position:]


def _between(text: str, start: int, end: int, marks: list[Mark]) -> list[str]:
    """The text before each mark, and after the last."""
    starts = [start, *(mark.end for mark in marks)]
    ends = [*(mark.start for mark in marks), end]
    return [text[first:stop] for first, stop in zip(starts, ends, strict=True)]


def _sentence(text: str, start: int, end: int, marks: list[Mark], splitter: Splitter) -> Segment:
    """With stand-ins for its placeholders, and without its tags."""
    between = [splitter.fold(part).text for part in _between(text, start, end, marks)]
    if not marks:
        return Segment("", _units(between[0]))
    words = StandIns(" ".join(between))
    stand_ins = []
    tags = []
    plain = [between[0]]
    size = _size(between[0])
    for mark, following in zip(marks, between[1:], strict=True):
        original = text[mark.start : mark.end]
        if mark.kind == "placeholder":
            stand_ins.append(words.make(original))
            plain.append(_APART + stand_ins[-1].word + _APART)
            size += len(stand_ins[-1].word)
        else:
            tags.append((size, original, text[mark.start - 1].isspace() and following[:1].isspace()))
        plain.append(following)
        size += _size(following)
    source = _units(_BETWEEN_LETTERS.sub(" ", "".join(plain)).replace(_APART, ""))
    unit_starts = list(accumulate(map(_size, source), initial=0))
    return Segment("", source, stand_ins, [Tag(bisect_left(unit_starts, at), tag, alone) for at, tag, alone in tags])


def _units(sentence: str) -> list[str]:
    """A line break in a sentence only wraps it. In Chinese it stands for no space."""
    lines = sentence.splitlines()
    return plain_units(("" if len(lines) > 1 and has_unspaced_script(lines[0][-1:]) else " ").join(lines))


def _parts(sentence: Segment, fit_source: Callable[[list[str]], list[str]], most: int) -> Iterator[Segment]:
    """A sentence that is too long to read at once comes in parts, each with what begins in it."""
    total = len(sentence.source)
    stand_ins = {one.word: one for one in sentence.stand_ins}
    start = 0
    while start < total:
        source = fit_source(sentence.source[start : start + most])
        if len(source) == total:
            yield sentence
            return
        stop = start + len(source)
        # A tag after the last unit belongs to the last part.
        first_tag = bisect_left(sentence.tags, start, key=_place)
        tags = sentence.tags[first_tag : bisect_left(sentence.tags, stop + (stop == total), key=_place)]
        terms = sentence.terms[bisect_left(sentence.terms, (start,)) : bisect_left(sentence.terms, (stop,))]
        yield Segment(
            " " if start else sentence.gap,
            source,
            [stand_ins[unit] for unit in source if unit in stand_ins],
            [tag._replace(place=tag.place - start) for tag in tags],
            [Term(term.first - start, min(term.stop, stop) - start, term.targets) for term in terms],
        )
        start = stop


def _place(tag: Tag) -> int:
    return tag.place


def join_segments(segments: list[Segment], translations: list[str], tail: str) -> str:
    """Line breaks and markup stay as they were. Between sentences on a line, the target's script decides on a space."""
    parts: list[str] = []
    for segment, translation in zip(segments, translations, strict=True):
        gap = segment.gap
        if not _is_kept(gap):
            gap = " " if parts and not has_unspaced_script(parts[-1][-1:]) else ""
        parts += [gap, translation]
    return "".join(parts) + (tail if _is_kept(tail) else "")


def _is_kept(gap: str) -> bool:
    return "\n" in gap or "\r" in gap or bool(gap.strip())
