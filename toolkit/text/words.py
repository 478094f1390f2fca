"""Text to words and sentences, with offsets into the untouched text.

The word splitter is part of the model format: a stored model must see the words that it was trained on.
Words are as fine as any common tokenization's, so `Oslo,` and `Oslo ,` give the same ones.
Heads with one position per word cut as their model's splitter does. Pieces, and so generators, are always cut coarsely.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import regex

from toolkit.text.folding import Folded, IsKnown, fold, fold_characters

# Where words are cut, by the number that a model folder stores. FINE also cuts between letters and digits, and at
# particles.
COARSE = 1
FINE = 2

# Scripts written without spaces. Each of their characters is a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
_MARK = r"[\p{M}\u00ad\u200c\u200d]"
_ENDING = r"(?i:s|t|d|m|re|ve|ll)"
_NUMBER = r"[0-9]{1,20}(?:[.,:][0-9]{1,20}){1,6}"
# A flag before another flag is matched by itself, because \X would count back through their whole run for each.
_CHARACTER = r"\p{Regional_Indicator}{2}(?=\p{Regional_Indicator})|(?=\S)\X"
# Korean joins particles to names, so each syllable is a word. Arabic and Hebrew join theirs in front: those are split
# off that seldom begin a word of their own, "and", and a preposition before Arabic's article.
_ALPHABETIC = rf"[\p{{L}}--[{_UNSPACED}\p{{Hangul}}]]"
_DIGIT = rf"[\p{{N}}--[{_UNSPACED}]]"
_PROCLITIC = r"[\u0648\u05d5](?=\p{L}{3})|[\u0628\u0641\u0643](?=\u0627\u0644\p{L}{3})"
# What the native splitter asks of a character, in the order of the bits in native/engine/words.h.
WORD_CLASSES = (r"\s", _LETTER, _ALPHABETIC, _DIGIT, r"\p{L}", _MARK)


def _pattern(word: str) -> regex.Pattern[str]:
    ending = rf"['’]{_ENDING}(?!{_LETTER}|{_MARK})"
    return regex.compile(rf"({_NUMBER}(?!{_MARK})|{word}|{ending}|{_CHARACTER})", regex.V1)


def _ascii_pattern(word: str) -> re.Pattern[str]:
    """The same for ASCII text, in the standard library's engine, which is several times as fast."""
    return re.compile(rf"({_NUMBER}|{word}|'{_ENDING}(?![A-Za-z0-9])|\S)", re.ASCII)


_WORD = {
    COARSE: _pattern(rf"(?:{_LETTER}{_MARK}*){{1,64}}"),
    FINE: _pattern(rf"{_PROCLITIC}|(?:{_ALPHABETIC}{_MARK}*){{1,64}}|(?:{_DIGIT}{_MARK}*){{1,64}}"),
}
_ASCII_WORD = {COARSE: _ascii_pattern("[A-Za-z0-9]{1,64}"), FINE: _ascii_pattern("[A-Za-z]{1,64}|[0-9]{1,64}")}
_AFTER_MANY_MARKS = regex.compile(r"\p{M}{30}\K(?=\p{M})")
_SCORED_WORD = regex.compile(rf"(?:{_LETTER}\p{{M}}*)+|[\p{{L}}\p{{N}}]\p{{M}}*", regex.V1)
_SPACED_START = regex.compile(_LETTER, regex.V1)
_UNSPACED_CHARACTER = regex.compile(rf"[{_UNSPACED}\u3000-\u303f\uff00-\uff65]")


class Words(NamedTuple):
    """A text's words in NFC, as the model reads them, with their offsets in the untouched text."""

    words: list[str]
    starts: list[int]
    ends: list[int]


@dataclass(frozen=True)
class Splitter:
    """How a model reads text: where it cuts words, and whether it folds the text first."""

    cuts: int = FINE
    folds: bool = True
    is_known: IsKnown | None = None

    def fold(self, text: str) -> Folded:
        return fold(text, self.is_known) if self.folds else Folded(text)

    def word(self, word: str) -> str:
        """A word that is split already, as the model reads it."""
        return nfc((self.folds and fold_characters(word)) or word)


#: For counting and for writing a user's words back, where no model reads them.
AS_WRITTEN = Splitter(COARSE, folds=False)


def gaps_and_words(text: str, cuts: int = COARSE) -> list[str]:
    """Whitespace and words in turn, beginning and ending with whitespace that may be empty."""
    return (_ASCII_WORD if text.isascii() else _WORD)[cuts].split(text)


def split_words(text: str, splitter: Splitter = AS_WRITTEN) -> Words:
    folded = splitter.fold(text)
    parts = gaps_and_words(folded.text, splitter.cuts)
    offsets = list(accumulate(map(len, parts)))
    words = parts[1::2]
    if not unicodedata.is_normalized("NFC", folded.text):
        words = [nfc(word) for word in words]
    if folded.origins is None:
        return Words(words, offsets[:-1:2], offsets[1::2])
    return Words(words, list(map(folded.start, offsets[:-1:2])), list(map(folded.end, offsets[1::2])))


def words_without_offsets(text: str, splitter: Splitter) -> list[str]:
    """The words of `split_words`, in half the time."""
    text = splitter.fold(text).text
    words = (_ASCII_WORD if text.isascii() else _WORD)[splitter.cuts].findall(text)
    return words if unicodedata.is_normalized("NFC", text) else [nfc(word) for word in words]


def nfc(text: str) -> str:
    """Sorting marks takes quadratic time, so a run of over 30, which no language has, is normalized in parts."""
    if len(text) <= 30 or text.isascii():
        return unicodedata.normalize("NFC", text)
    return "".join(unicodedata.normalize("NFC", part) for part in _AFTER_MANY_MARKS.split(text))


def takes_space(word: str) -> bool:
    """Whether a space usually comes before this word: letters and digits do, punctuation and Chinese don't."""
    return _SPACED_START.match(word) is not None


def has_unspaced_script(text: str) -> bool:
    return not text.isascii() and _UNSPACED_CHARACTER.search(text) is not None


def unspaced_share(text: str) -> float:
    return len(_UNSPACED_CHARACTER.findall(text)) / max(len(text), 1)


def scored_words(text: str) -> list[str]:
    """Words as metrics compare them: in lower case, without punctuation, and unspaced scripts by character."""
    return _SCORED_WORD.findall(nfc(text).lower())


def join_words(words: Sequence[str]) -> tuple[str, list[list[int]]]:
    """The text that pre-split words came from, as far as it can be told, and each word's offsets in it."""
    by_character = all(len(word) == 1 for word in words) and has_unspaced_script("".join(words))
    parts: list[str] = []
    offsets = []
    position = 0
    for word in words:
        if parts and not by_character and not (has_unspaced_script(parts[-1][-1:]) and has_unspaced_script(word[:1])):
            parts.append(" ")
            position += 1
        parts.append(word)
        offsets.append([position, position + len(word)])
        position += len(word)
    return "".join(parts), offsets


def locate_words(words: Sequence[str], text: str) -> list[list[int]] | None:
    """Each word's offsets in `text`, or None if the text isn't just these words and whitespace."""
    offsets = []
    position = 0
    for word in words:
        start = text.find(word, position)
        if start < 0 or text[position:start].strip():
            return None
        position = start + len(word)
        offsets.append([start, position])
    return None if text[position:].strip() else offsets
