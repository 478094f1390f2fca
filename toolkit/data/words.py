"""Text to words and sentences, with offsets into the untouched text.

The word splitter is part of the model format: a stored model must see the words that it was trained on.
Words are as fine as any common tokenization's, so `Oslo,` and `Oslo ,` give the same ones.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import regex

# Scripts written without spaces. Each of their characters is a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
_MARK = r"[\p{M}\u00ad\u200c\u200d]"
_ENDING = r"(?i:s|t|d|m|re|ve|ll)"
_WORD = regex.compile(
    rf"([0-9]{{1,20}}(?:[.,:][0-9]{{1,20}}){{1,6}}(?!{_MARK})"
    rf"|(?:{_LETTER}{_MARK}*){{1,64}}"
    rf"|['’]{_ENDING}(?!{_LETTER}|{_MARK})"
    r"|(?=\S)\X)",
    regex.V1,
)
# The same for ASCII text, in the standard library's engine, which is several times as fast.
_ASCII_WORD = re.compile(
    rf"([0-9]{{1,20}}(?:[.,:][0-9]{{1,20}}){{1,6}}|[A-Za-z0-9]{{1,64}}|'{_ENDING}(?![A-Za-z0-9])|\S)", re.ASCII
)
_SCORED_WORD = regex.compile(rf"(?:{_LETTER}\p{{M}}*)+|[\p{{L}}\p{{N}}]\p{{M}}*", regex.V1)
_SPACED_START = regex.compile(_LETTER, regex.V1)
_UNSPACED_CHARACTER = regex.compile(rf"[{_UNSPACED}\u3000-\u303f\uff00-\uff65]")
_BREAK = regex.compile(r"[.!?…।؟]['\"’”»)\]]{0,3}(\s+)(?=[^\s\p{Ll}])|[。！？]['\"’”」』）]{0,3}+(\s*+)(?![。！？])")
_ABBREVIATION = regex.compile(
    r"(?:^|[\s(.])(?:\p{L}|[0-9]{1,2}|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sra?|No|Nr|Mme|Gen|Sen|Gov|Rev|vs|ca|bzw)\.$"
)


class Words(NamedTuple):
    """A text's words in NFC, with their offsets."""

    words: list[str]
    starts: list[int]
    ends: list[int]


def gaps_and_words(text: str) -> list[str]:
    """Whitespace and words in turn, beginning and ending with whitespace that may be empty."""
    return (_ASCII_WORD if text.isascii() else _WORD).split(text)


def split_words(text: str) -> Words:
    parts = gaps_and_words(text)
    offsets = list(accumulate(map(len, parts)))
    words = parts[1::2]
    if not unicodedata.is_normalized("NFC", text):
        words = [nfc(word) for word in words]
    return Words(words, offsets[:-1:2], offsets[1::2])


def nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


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
    offsets, position = [], 0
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
    offsets, position = [], 0
    for word in words:
        start = text.find(word, position)
        if start < 0 or text[position:start].strip():
            return None
        position = start + len(word)
        offsets.append([start, position])
    return None if text[position:].strip() else offsets


def split_sentences(text: str) -> Iterator[tuple[int, int]]:
    """The offsets of each sentence, without the whitespace around it. A line break ends a sentence."""
    for line in re.finditer(r"\S(?:[^\n\r]*\S)?", text):
        start = line.start()
        for match in _BREAK.finditer(text, line.start(), line.end()):
            end, following = match.span(match.lastindex or 0)
            if not _ABBREVIATION.search(text[max(start, end - 6) : end]):
                yield start, end
                start = following
        if start < line.end():
            yield start, line.end()
