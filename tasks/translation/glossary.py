"""Finds a glossary's terms in a source."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from toolkit.io.term_tables import TermTable, without_language_header
from toolkit.text.folding import fold_characters
from toolkit.text.words import gaps_and_words, nfc, takes_space

Spelling = tuple[str, ...]
# What exports and pasted web pages leave in a cell: control characters, zero-width spaces and marks of direction.
_INVISIBLE = re.compile(r"[\x00-\x08\x0e-\x1b\x7f\u200b\u200e\u200f\ufeff]")


class Term(NamedTuple):
    """An occurrence: the source's units from `first` up to `stop`. Any of `targets` will do, and the first is best."""

    first: int
    stop: int
    targets: list[str]

    def is_in(self, text: str) -> bool:
        """As whole words. At the start of the text it may have become a capital."""
        words = _spelling(text)
        for target in self.targets:
            wanted = _spelling(target)
            if words[: len(wanted)] == _spelling(_capitalized(target)):
                return True
            if any(words[start : start + len(wanted)] == wanted for start in range(len(words))):
                return True
        return False


def _spelling(text: str) -> Spelling:
    return tuple(gaps_and_words(nfc(fold_characters(text)))[1::2])


def _capitalized(text: str) -> str:
    """A word with a capital of its own, such as `iPhone`, stays as it is."""
    return text[0].upper() + text[1:] if text.split()[0].islower() else text


def _text_of(units: Sequence[str]) -> str:
    """The text that these units were made from. An empty one takes away the space before the next."""
    pairs = zip(["", *units], units, strict=False)
    return "".join(" " + unit if before and takes_space(unit) else unit for before, unit in pairs)


class Glossary:
    """A term in lower case matches in any case, and one with a capital only as it is written."""

    def __init__(self, pairs: Iterable[Sequence[str]]) -> None:
        self._targets: dict[Spelling, list[str]] = {}
        #: The lengths of the terms that begin with a word, by that word in lower case.
        self._lengths: dict[str, set[int]] = {}
        for term, target in pairs:
            if words := _spelling(_INVISIBLE.sub("", term)):
                self._targets.setdefault(words, []).append(" ".join(nfc(_INVISIBLE.sub("", target)).split()))
                self._lengths.setdefault(words[0].lower(), set()).add(len(words))

    def find(self, source: Sequence[str]) -> Iterator[Term]:
        """From left to right, and the longest where several begin at one word. `source` is a list of units."""
        folded = list(map(fold_characters, source))
        places = [place for place, unit in enumerate(folded) if unit.strip()]
        words = [folded[place] for place in places]
        start = 0
        while start < len(words):
            length, targets = self._longest(words, start)
            if length:
                first = places[start]
                stop = places[start + length - 1] + 1
                yield Term(first, stop, [target or _text_of(source[first:stop]) for target in targets])
            start += length or 1

    def _longest(self, words: list[str], start: int) -> tuple[int, list[str]]:
        """The number of words, or 0, and the targets."""
        for length in sorted(self._lengths.get(words[start].lower(), ()), reverse=True):
            written = tuple(words[start : start + length])
            if targets := self._targets.get(written):
                return len(written), targets
            if targets := self._targets.get(tuple(word.lower() for word in written)):
                opens_sentence = start == 0 and written[0].istitle()
                return len(written), [_capitalized(one) if one and opens_sentence else one for one in targets]
        return 0, []


_COMPILED: WeakKeyDictionary[TermTable, dict[tuple[str, ...], Glossary]] = WeakKeyDictionary()


def glossary_of(table: TermTable, languages: tuple[str, ...]) -> Glossary:
    """For a model with these source and target languages. Made once, and kept for as long as the table is."""
    compiled = _COMPILED.setdefault(table, {})
    if languages not in compiled:
        compiled[languages] = Glossary(entries(table, languages))
    return compiled[languages]


def entries(table: TermTable, languages: Sequence[str]) -> list[list[str]]:
    """Each source term and its target."""
    pairs = [list(pair) for pair in zip(table.terms, table.values, strict=True)]
    return without_language_header(pairs, languages) if table.is_of_cells else pairs
