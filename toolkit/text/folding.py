"""Text as PDFs, phones and web pages write it, folded to the text that was meant.

Only what a model reads or a list is matched against is folded, never a target or an output. The rules are part of the
model format.
"""

import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import regex

#: Whether a word is in common use.
IsKnown = Callable[[str], bool]

# Other shapes of the same character. Superscripts, fractions and signs such as ™ mean more than their letters do.
_FORMS = ("Wide", "Narrow", "Font", "Small", "Vertical", "Initial", "Medial", "Final", "Isolated")
_VARIANT = "".join(rf"\p{{Decomposition_Type={form}}}" for form in _FORMS) + r"\p{Radical}Ĳĳſ\ufb00-\ufb06\ufb13-\ufb17"
# Unicode has no table from typeset punctuation to the typed kind.
_TYPED = dict.fromkeys("‐‑‒−", "-") | dict.fromkeys("‘’‚‛ʼ", "'") | dict.fromkeys("“”„‟", '"')

# Joiners, selectors and tags are spelling in Persian, Indic scripts and emoji, and only typesetting in these scripts.
_MAY_BE_SPELLING = r"[\p{Join_Control}\p{Variation_Selector}\U000e0020-\U000e007f]"
_PLAIN_BEFORE = r"[\p{Latin}\p{Greek}\p{Cyrillic}\u0300-\u036f\s\p{P}--[#*‼⁉〰〽]]"
_INVISIBLE = rf"[\p{{Default_Ignorable_Code_Point}}--{_MAY_BE_SPELLING}]|(?<=^|{_PLAIN_BEFORE}){_MAY_BE_SPELLING}+"

_CHARACTER = regex.compile(rf"(?P<invisible>{_INVISIBLE})|[{_VARIANT}{''.join(_TYPED)}]", regex.V1)
_MAY_FOLD = regex.compile(rf"[\p{{Default_Ignorable_Code_Point}}{_VARIANT}{''.join(_TYPED)}]", regex.V1)
_HYPHEN_AT_BREAK = regex.compile(r"([-‐\u00ad])[ \t]{0,8}(?:\r\n|\r|\n)[ \t]{0,40}")
_LETTERS_BEFORE = regex.compile(r"(?r)[\p{L}\p{M}]{2,64}")
_LETTERS_AFTER = regex.compile(r"[\p{L}\p{M}]{1,64}")
# Shorter words are too often syllables as well: `Wil-son`.
_SHORTEST_SECOND_WORD = 4


class Folded(NamedTuple):
    """`origins` has the offset in the untouched text of each character. It is None where no offset has moved."""

    text: str
    origins: list[int] | None = None

    def start(self, offset: int) -> int:
        """Where a stretch that starts here starts in the untouched text."""
        return offset if self.origins is None else self.origins[offset]

    def end(self, offset: int) -> int:
        return offset if self.origins is None else self.origins[offset - 1] + 1


def fold(text: str, is_known: IsKnown | None = None) -> Folded:
    """With `is_known`, a compound that a line break parts at its own hyphen keeps that hyphen."""
    breaks = list(_broken_words(text, is_known)) if "\n" in text or "\r" in text else []
    characters = [] if text.isascii() or not _MAY_FOLD.search(text) else list(_CHARACTER.finditer(text))
    if not (breaks or characters):
        return Folded(text)

    edits = [(*match.span(), _replacement(match)) for match in characters] + [(*span, "") for span in breaks]
    parts = []
    origins: list[int] = []
    position = 0
    for start, end, replacement in sorted(edits):
        if start >= position:  # a hyphen that is taken out isn't also replaced
            parts += [text[position:start], replacement]
            origins += range(position, start)
            origins += [start] * len(replacement)
        position = max(position, end)
    origins += range(position, len(text))
    has_moved = any(end - start != len(replacement) for start, end, replacement in edits)
    return Folded("".join(parts) + text[position:], origins if has_moved else None)


def fold_characters(text: str) -> str:
    """For words that are split already, where a line break is no part of the text."""
    return text if text.isascii() else _CHARACTER.sub(_replacement, text)


def _replacement(match: regex.Match[str]) -> str:
    return "" if match["invisible"] else _plain(match[0])


@cache
def _plain(character: str) -> str:
    plain = _TYPED.get(character) or unicodedata.normalize("NFKC", character)
    return character if " " in plain.strip() or plain[0] == " " != plain else plain  # a few stand for whole phrases


def _broken_words(text: str, is_known: IsKnown | None) -> Iterator[tuple[int, int]]:
    """What to take out where a line ends in a hyphen: the break, and the hyphen too unless it is the word's own."""
    for match in _HYPHEN_AT_BREAK.finditer(text):
        before = _LETTERS_BEFORE.match(text, 0, match.start())
        after = _LETTERS_AFTER.match(text, match.end())
        if before and after:
            keeps_hyphen = match[1] != "\u00ad" and _is_compound(before[0], after[0], is_known)
            yield match.start() + keeps_hyphen, match.end()


def _is_compound(first: str, second: str, is_known: IsKnown | None) -> bool:
    """`Jean-Pierre` and `London-based` are, and `Black-burn` and `NA-TO` aren't."""
    if second[0].isupper() and not (first + second).isupper():
        return not (is_known and is_known(first + second))
    if is_known is None or len(second) < _SHORTEST_SECOND_WORD:
        return False
    return is_known(first) and is_known(second) and not is_known(first + second)
