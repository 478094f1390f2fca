"""Capitals and Title Case. The model reads them as ordinary text, and its output gets their case."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from toolkit.text.tokenizer import Tokenizer
from toolkit.text.vocabulary import word_hash
from toolkit.text.words import gaps_and_words, nfc

Style = Literal["plain", "capitals", "every word", "long words"]
# Titles leave the short words in lower case.
_SHORT_WORD = 3
_BEFORE_A_SENTENCE = frozenset('.!?:"“„«¿¡')


def capital_hashes(sources: Iterable[str], earlier: str) -> str:
    """Of the spellings with a capital that are a word's usual one inside a sentence, with spaces between."""
    times: Counter[str] = Counter()
    for source in sources:
        words = gaps_and_words(nfc(source))[1::2]
        times.update(word for before, word in pairwise(words) if before not in _BEFORE_A_SENTENCE)
    usual = {word.lower(): word for word, _ in reversed(times.most_common())}
    with_capital = (word for lower, word in usual.items() if word != lower and times[word] > 1)
    return " ".join(sorted({*earlier.split(), *map(word_hash, with_capital)}))


class Casing(NamedTuple):
    """`stressed` are the places of the words in capitals, in a sentence that isn't."""

    style: Style = "plain"
    stressed: tuple[int, ...] = ()


@dataclass(frozen=True)
class Truecaser:
    """Both sets hold hashes. Without `capitals`, a word's usual spelling is the one with the fewest pieces."""

    tokenizer: Tokenizer
    familiar: Collection[str]
    capitals: Collection[str] | None
    opens_with_capital: bool = True
    _usual: dict[str, str] = field(default_factory=dict)

    def usual(self, word: str) -> str:
        """As training mostly had it inside a sentence."""
        if word not in self._usual:
            self._usual[word] = self._usual_spelling(word)
        return self._usual[word]

    def _usual_spelling(self, word: str) -> str:
        lower = word.lower()
        spellings = [lower, lower.capitalize(), word]
        if self.capitals is None:
            return word if word == "I" else min(spellings, key=self._pieces)
        known = next((own for own in spellings[1:] if word_hash(own) in self.capitals), None)
        if known or self._is_familiar(word):
            return known or lower
        is_mixed = not (word.istitle() or word.isupper())  # as `McKay` is
        return word if is_mixed else min(spellings[1], lower, key=self._pieces)

    def _pieces(self, word: str) -> int:
        return len(self.tokenizer.encode_units([word]))

    def _is_familiar(self, word: str) -> bool:
        return len(word) == 1 or not word[0].isalpha() or word_hash(word.lower()) in self.familiar

    def ordinary(self, units: list[str], kept: Collection[str]) -> tuple[list[str], Casing]:
        """The units as ordinary text, and the case that they had. Those that are `kept` stand for other things."""
        if "".join(units)[1:].islower():  # as most sentences are
            return units, Casing()
        places = [place for place, unit in enumerate(units) if unit.lower() != unit.upper() and unit not in kept]
        words = [units[place] for place in places if not place or units[place - 1]]  # less the `shirt` of `T-shirt`
        style = self._style(words, is_sentence=units[-1] in (".", "!", "?")) if words else "plain"
        if style == "plain":
            places = [place for place in places if self._is_stressed(units[place])]
        if not places:
            return units, Casing()
        ordinary = units.copy()
        for place in places:
            ordinary[place] = self.usual(units[place])
            if self.opens_with_capital and not any(map(str.isalnum, units[:place])):
                ordinary[place] = _with_capital(ordinary[place])
        return ordinary, Casing(style, tuple(places) if style == "plain" else ())

    def _style(self, words: list[str], is_sentence: bool) -> Style:
        letters = "".join(words)
        if letters.isupper() and len(letters) > 1:
            return "capitals"
        small = [word for word in words if word[0].islower()]
        if any(len(word) > _SHORT_WORD + 1 for word in small) or 2 * len(small) > len(words):
            return "plain"
        # One common word with a capital may be a name, as in "Call me Bill."
        raised = [word for word in words[1:] if word.istitle() and self._is_familiar(word) and self.usual(word) != word]
        if len(raised) < (2 if is_sentence else 1) or len(raised) < sum(len(word) > _SHORT_WORD for word in small) * 3:
            return "plain"
        return "long words" if small else "every word"

    def _is_stressed(self, word: str) -> bool:
        """A shorter word is more likely an abbreviation, such as `US`."""
        return len(word) > 2 and word.isupper() and self._is_familiar(word) and self.usual(word).islower()


def _with_capital(word: str) -> str:
    return word[0].title() + word[1:] if word.islower() else word


def in_capitals(word: str, language: str) -> str:
    """`upper` alone would lose the German ß, and the dot of the Turkish i."""
    return (word.replace("i", "İ") if language in ("tr", "az") else word).replace("ß", "ẞ").upper()


def restyled(words: list[str], style: Style, language: str) -> list[str]:
    if style == "capitals":
        return [in_capitals(word, language) for word in words]
    if style == "plain":
        return words
    shortest = 1 if style == "every word" else _SHORT_WORD + 1
    return [_with_capital(word) if len(word) >= shortest or not place else word for place, word in enumerate(words)]
