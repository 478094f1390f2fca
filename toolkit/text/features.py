"""Hashed features of a word's spelling. The hash is part of the model format."""

import re
from zlib import crc32

# Row 0 is padding. Shapes are few and matter most, so they have rows of their own.
SHAPE_ROWS = 512
ROWS = 8192
SHAPE_FEATURES = 2
AFFIX_FEATURES = 4

_BEFORE_TWO_ALIKE = re.compile(r"(.)\1*(?=\1\1)", re.DOTALL)
_ASCII_SHAPES = bytes.maketrans(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789", b"X" * 26 + b"x" * 26 + b"d" * 10
)


def shape(word: str) -> str:
    """`McKay` is `XxXxx` and `1996` is `dddd`. Runs of a letter case are cut to two."""
    if word.isascii():
        classes = word.encode().translate(_ASCII_SHAPES).decode()
    else:
        classes = "".join(
            "X" if c.isupper() else "x" if c.islower() else "d" if c.isdigit() else "o" if c.isalpha() else c
            for c in word
        )
    return classes[:6] if word.isdigit() else _BEFORE_TWO_ALIKE.sub("", classes)


def word_features(word: str, pieces: int) -> tuple[int, ...]:
    """Rows of the feature table: the shape and the count of pieces, then two prefixes and two suffixes."""
    lower = word.lower()
    affix_rows = ROWS - SHAPE_ROWS
    return (
        16 + crc32(shape(word).encode()) % (SHAPE_ROWS - 16),
        1 + min(pieces, 6),
        SHAPE_ROWS + crc32(lower[:2].encode(), 1) % affix_rows,
        SHAPE_ROWS + crc32(lower[:4].encode(), 2) % affix_rows,
        SHAPE_ROWS + crc32(lower[-2:].encode(), 3) % affix_rows,
        SHAPE_ROWS + crc32(lower[-3:].encode(), 4) % affix_rows,
    )
