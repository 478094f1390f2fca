"""Offsets count code points, and an end is exclusive."""

from bisect import bisect_left, bisect_right

from toolkit.text.words import Words


def from_utf16(text: str, offset: int) -> int:
    """A browser counts an emoji as two."""
    units = text[: max(offset, 0)].encode("utf-16-le")[: 2 * max(offset, 0)]
    return len(units.decode("utf-16-le", "ignore"))


def trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    """Without the whitespace that a selection often takes along."""
    part = text[start:end]
    return start + len(part) - len(part.lstrip()), start + len(part.rstrip())


def covering(words: Words, start: int, end: int) -> tuple[int, int]:
    """The first word that these offsets touch, and one past the last."""
    return bisect_right(words.ends, start), bisect_left(words.starts, end)
