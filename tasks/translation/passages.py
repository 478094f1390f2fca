"""A text as the sentences that the model reads, and their translations as a text again."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Literal, NamedTuple

from toolkit.text.segmentation import segment_sentences
from toolkit.text.words import Splitter, has_unspaced_script

from .._generation.task import plain_units
from .casing import Truecaser
from .glossary import Glossary, Term
from .markup import Mark, blanked, markdown_marks
from .placeholders import StandIns, all_marks
from .segments import Escape, Segment, Tag, Wrap, ink_size

# Marks a stand-in's two ends, so that it stays a word of its own where a tag was all that parted it from another.
_APART = "\uffff"
_BETWEEN_LETTERS = re.compile(rf"(?<=[^\W\u2e80-\ufffe]){_APART}+(?=[^\W\u2e80-\ufffe])")
_MAY_HOLD_MARKUP = re.compile(r"[<>&*_`\[\\|~#]|^[ \t]*(?:[-+=]|[0-9]+[.)])", re.MULTILINE)
_LINE_BREAK = re.compile(r"(\r\n?|\n)[ \t]*")
_BREAKS_AS_SPACES = str.maketrans("\r\n", "  ")


@dataclass(frozen=True)
class Passage:
    """A text with its marks, in order and apart."""

    text: str
    marks: list[Mark]
    #: Whether a line break inside a sentence is dropped or kept, or whether no line break ends a sentence.
    wraps: Literal["dropped", "kept", "always"] = "dropped"
    escape: Escape = list


def plain_passage(text: str, known: Iterable[Mark] = ()) -> Passage:
    """Of a text whose kind nobody has named. What is Markdown or HTML in it counts as that."""
    markup = markdown_marks(text, has_indented_code=False) if _MAY_HOLD_MARKUP.search(text) else []
    return Passage(text, all_marks(text, [*markup, *known]))


class Sentence(NamedTuple):
    """One that is too long to read at once has several segments."""

    start: int
    end: int
    segments: list[Segment]


@dataclass(frozen=True)
class SentenceReader:
    """`fit_source` gives as many of up to `most_units` as the model reads at once."""

    language: str
    splitter: Splitter
    truecaser: Truecaser
    fit_source: Callable[[list[str]], list[str]]
    most_units: int
    glossary: Glossary | None = field(default=None)

    def sentences(self, passage: Passage) -> list[Sentence]:
        """Those with something to translate."""
        text = passage.text
        marks = passage.marks
        sentences: list[Sentence] = []
        for start, end in _sentence_offsets(passage, self.language):
            start = max(start, sentences[-1].end) if sentences else start
            inside = marks[bisect_left(marks, (start,)) : bisect_left(marks, (end,))]
            end = max(end, inside[-1].end) if inside else end
            between = _between(text, start, end, inside)
            if any(letter.isalpha() for part in between for letter in part):
                whole = self._segment(text, between, inside)
                if passage.wraps != "dropped" or inside:
                    whole.wraps = _wraps(passage, start, end, inside, len(whole.source))
                sentences.append(Sentence(start, end, list(self._parts(whole))))
        return sentences

    def _segment(self, text: str, between: list[str], marks: list[Mark]) -> Segment:
        """In ordinary case, with stand-ins for its placeholders, and without its tags."""
        between = [self.splitter.fold(part).text for part in between]
        segment = self._without_marks(text, between, marks, "")
        if self.glossary:
            terms = list(self.glossary.find(segment.source))
            if terms and segment.stand_ins:
                segment = self._without_marks(text, between, marks, " ".join(_targets(terms)))
                terms = list(self.glossary.find(segment.source))
            segment.terms = terms
        kept = {one.word for one in segment.stand_ins}
        segment.source, segment.casing = self.truecaser.ordinary(segment.source, kept)
        return segment

    def _without_marks(self, text: str, between: list[str], marks: list[Mark], taken: str) -> Segment:
        """No stand-in occurs in `taken`."""
        if not marks:
            return Segment(_units(between[0]))
        words = StandIns(" ".join([*between, taken]))
        stand_ins = []
        tags = []
        plain = [between[0]]
        size = ink_size(between[0])
        for mark, following in zip(marks, between[1:], strict=True):
            read = self.splitter.fold(mark.read).text
            if mark.kind == "placeholder":
                stand_ins.append(words.make(text[mark.start : mark.end]))
                read = _APART + stand_ins[-1].word + _APART
            elif mark.kind != "indent" and (mark.kind != "character" or mark.read.isspace()):
                tags.append(_tag(text, mark, size))
                if tags[-1].text.startswith(" ") and not following[:1].isspace():
                    plain[-1] = plain[-1].rstrip()  # the tag brings that space itself
            plain += [read, following]
            size += ink_size(read.strip(_APART)) + ink_size(following)
        source = _units(_BETWEEN_LETTERS.sub(" ", "".join(plain)).replace(_APART, ""))
        unit_starts = list(accumulate(map(ink_size, source), initial=0))
        placed = [tag._replace(place=min(bisect_left(unit_starts, tag.place), len(source))) for tag in tags]
        return Segment(source, stand_ins, placed)

    def _parts(self, whole: Segment) -> Iterator[Segment]:
        """A sentence that is too long to read at once comes in parts, each with what begins in it."""
        total = len(whole.source)
        start = 0
        while start < total:
            source = self.fit_source(whole.source[start : start + self.most_units])
            if len(source) == total:
                yield whole
                return
            stop = start + len(source)
            # What follows the last unit belongs to the last part.
            places = range(start, stop + (stop == total))
            tags = whole.tags[bisect_left(whole.tags, (start,)) : bisect_left(whole.tags, (places.stop,))]
            wraps = whole.wraps[bisect_left(whole.wraps, (start,)) : bisect_left(whole.wraps, (places.stop,))]
            terms = whole.terms[bisect_left(whole.terms, (start,)) : bisect_left(whole.terms, (stop,))]
            yield replace(
                whole,
                source=source,
                stand_ins=whole.stand_ins_of(source),
                tags=[tag._replace(place=tag.place - start) for tag in tags],
                wraps=[wrap._replace(place=wrap.place - start) for wrap in wraps],
                terms=[Term(term.first - start, min(term.stop, stop) - start, term.targets) for term in terms],
                casing=whole.casing._replace(
                    stressed=tuple(at - start for at in whole.casing.stressed if at in places)
                ),
                substitutes={},
            )
            start = stop


def _sentence_offsets(passage: Passage, language: str) -> Iterator[tuple[int, int]]:
    """No sentence can end inside a mark, and one does at each block."""
    text = passage.text.translate(_BREAKS_AS_SPACES) if passage.wraps == "always" else passage.text
    shown = blanked(text, passage.marks, lambda mark: mark.read or ("X" if mark.kind == "placeholder" else " "))
    blocks = [mark for mark in passage.marks if mark.kind == "block"]
    start = 0
    for part, following in zip(_between(shown, 0, len(shown), blocks), [*blocks, None], strict=True):
        yield from ((start + first, start + last) for first, last in segment_sentences(part, language))
        start = following.end if following else start


def _targets(terms: list[Term]) -> Iterator[str]:
    return (target for term in terms for target in term.targets)


def _between(text: str, start: int, end: int, marks: list[Mark]) -> list[str]:
    """The text before each mark, and after the last."""
    starts = [start, *(mark.end for mark in marks)]
    ends = [*(mark.start for mark in marks), end]
    return [text[first:stop] for first, stop in zip(starts, ends, strict=True)]


def _units(sentence: str) -> list[str]:
    """A line break in a sentence only wraps it. In Chinese it stands for no space."""
    lines = sentence.splitlines()
    return plain_units(("" if len(lines) > 1 and has_unspaced_script(lines[0][-1:]) else " ").join(lines))


def _tag(text: str, mark: Mark, place: int) -> Tag:
    """It leans on the word that it touches, and brings the space that the word's gap can't give it."""
    written = text[mark.start : mark.end]
    if mark.kind == "character":
        return Tag(place, written, "gap")
    following = text[mark.end : mark.end + 1]
    is_spaced = text[mark.start - 1].isspace()
    if mark.kind == "opening" or (mark.kind == "inline" and is_spaced and following.isalnum()):
        return Tag(place, written + " " * (is_spaced and following.isspace()), "next")
    return Tag(place, " " * (is_spaced and not following.isalnum()) + written, "previous")


def _wraps(passage: Passage, start: int, end: int, marks: list[Mark], units: int) -> list[Wrap]:
    """The line breaks in a sentence, each with what begins its line, and about as far into the units as it is."""
    wraps = []
    for found in _LINE_BREAK.finditer(passage.text, start, end):
        index = bisect_left(marks, (found.start(),))
        if index and marks[index - 1].end > found.start():
            continue
        has_indent = index < len(marks) and marks[index].kind == "indent" and marks[index].start == found.end(1)
        written = passage.text[found.start() : marks[index].end] if has_indent else found[0]
        if passage.wraps != "dropped" or written.strip():
            wraps.append(Wrap(round(units * (found.start() - start) / (end - start)), written))
    return wraps


def joined(texts: list[str]) -> str:
    """The parts of one sentence."""
    return "".join(text + " " * (not has_unspaced_script(text[-1:])) for text in texts[:-1]) + texts[-1]


def with_translations(text: str, sentences: list[Sentence], translations: list[str]) -> str:
    """All between the sentences stays as it was, but for a space that only one of the two scripts has."""
    parts: list[str] = []
    position = 0
    for sentence, translation in zip(sentences, translations, strict=True):
        gap = text[position : sentence.start]
        if parts and not gap.strip(" "):
            is_unspaced = has_unspaced_script(parts[-1][-1:])
            if is_unspaced != has_unspaced_script(text[position - 1]):
                gap = "" if is_unspaced else " "
        parts += [gap, translation]
        position = sentence.end
    return "".join(parts) + text[position:]
