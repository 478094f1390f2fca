"""Offsets count code points, and an end is exclusive."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import Literal, NamedTuple

import regex

from toolkit.text.words import Words, has_unspaced_script

_ASTRAL = "[\U00010000-\U0010ffff]"
_BREAKS = {"as they are": None, "CRLF as one": "\r\n", "LF as two": "(?<!\r)\n"}
_UNEVEN = regex.compile(f"{_ASTRAL}|\n")
# A letter with its marks, or a Korean syllable spelled out.
_DECOMPOSED = r"\P{M}\p{M}{1,30}|[\u1100-\u1112][\u1161-\u1175][\u11a8-\u11c2]?"


class Counting(NamedTuple):
    """How a tool counted: a browser has two units for an emoji, and line breaks change on the way to it and back."""

    utf16: bool = False
    breaks: Literal["as they are", "CRLF as one", "LF as two"] = "as they are"
    composed: bool = False
    includes_end: bool = False

    def __str__(self) -> str:
        ways = ["in UTF-16 units, as a browser does" if self.utf16 else "in code points"]
        ways += [f"with {self.breaks}"] if self.breaks != "as they are" else []
        ways += ["before the text was decomposed to NFD"] if self.composed else []
        ways += ["with the end included"] if self.includes_end else []
        return f"counted {', '.join(ways)}"

    def recounter(self, text: str) -> Callable[[int], int]:
        """A function from an offset that was counted this way to the true one."""
        uneven = [_ASTRAL if self.utf16 else None, _BREAKS[self.breaks], _DECOMPOSED if self.composed else None]
        pattern = "|".join(filter(None, uneven))
        # The tool's offset after each stretch that it counts differently, and how far it is ahead there.
        counted = [0]
        ahead = [0]
        for match in regex.finditer(pattern, text) if pattern else ():
            ahead.append(ahead[-1] + self._width(match[0]) - len(match[0]))
            counted.append(match.end() + ahead[-1])
        return lambda offset: offset - ahead[max(bisect_right(counted, offset) - 1, 0)]

    def _width(self, stretch: str) -> int:
        if self.composed:
            return len(unicodedata.normalize("NFC", stretch))
        return 1 if stretch == "\r\n" else 2


PLAIN = Counting()
UTF16 = Counting(utf16=True)
#: The likeliest first.
COUNTINGS = (
    PLAIN,
    UTF16,
    Counting(False, "CRLF as one"),
    Counting(False, "LF as two"),
    Counting(True, "CRLF as one"),
    Counting(True, "LF as two"),
    Counting(composed=True),
)


def may_differ(text: str) -> bool:
    """Whether there is more than one way to count this text."""
    return _UNEVEN.search(text) is not None or not unicodedata.is_normalized("NFC", text)


def is_inside_word(text: str, offset: int) -> bool:
    """Never in a script without spaces, where nothing shows it."""
    pair = text[offset - 1 : offset + 1]
    are_letters = all(unicodedata.category(character)[0] in "LMN" for character in pair)
    return offset > 0 and len(pair) == 2 and are_letters and not has_unspaced_script(pair)


def trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    """Without the whitespace that a selection often takes along."""
    part = text[start:end]
    return start + len(part) - len(part.lstrip()), start + len(part.rstrip())


def covering(words: Words, start: int, end: int) -> tuple[int, int]:
    """The first word that these offsets touch, and one past the last."""
    return bisect_right(words.ends, start), bisect_left(words.starts, end)
