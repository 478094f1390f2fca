"""What a search must know of each piece: whether it keeps the text valid UTF-8, and whether it begins a word."""

import re
from collections.abc import Sequence

import numpy as np

from toolkit.text.lexicon import JOIN

BROKEN = 8
# UTF-8 as an automaton. State 0 is between characters; each other state takes one range of bytes to its successor.
_WAITING = {
    1: (0x80, 0xBF, 0),
    2: (0x80, 0xBF, 1),
    3: (0x80, 0xBF, 2),
    4: (0xA0, 0xBF, 1),
    5: (0x80, 0x9F, 1),
    6: (0x90, 0xBF, 2),
    7: (0x80, 0x8F, 2),
}
_FIRST_BYTES = (
    (0x09, 0x0A, 0),
    (0x20, 0x7E, 0),
    (0xC2, 0xDF, 1),
    (0xE1, 0xEF, 2),
    (0xF1, 0xF3, 3),
    (0xE0, 0xE0, 4),
    (0xED, 0xED, 5),
    (0xF0, 0xF0, 6),
    (0xF4, 0xF4, 7),
)
# Chinese and Japanese characters, and Thai and Lao ones, count as words.
_UNSPACED_STARTS = (
    b"\xe3\x81",
    b"\xe3\x82",
    b"\xe3\x83",
    *(bytes([b]) for b in range(0xE4, 0xEA)),
    b"\xe0\xb8",
    b"\xe0\xba",
)
# Continuation bytes, and the first bytes of alphabets from Latin to Georgian. 0xC2 and 0xE2 begin punctuation.
_INSIDE_WORDS = frozenset(bytes([byte]) for byte in (*range(0x80, 0xC0), *range(0xC3, 0xE0), 0xE1))
_NUMERIC = re.compile(" ?(?:[0-9.,:']|\u00a0|\u202f)+".encode())


class Utf8Constraint:
    """`after[state, piece]` is the UTF-8 state that a piece leads to. Special and control pieces lead to BROKEN."""

    def __init__(self, piece_bytes: Sequence[bytes]) -> None:
        self.vocabulary = len(piece_bytes)
        moves = np.full((BROKEN + 1, 256), BROKEN)
        for state, (low, high, following) in [*_WAITING.items(), *((0, entry) for entry in _FIRST_BYTES)]:
            moves[state, low : high + 1] = following
        lengths = np.array([len(piece) for piece in piece_bytes])
        spelled = np.array(piece_bytes, "S").view(np.uint8).reshape(len(lengths), -1)
        self.after = np.repeat(np.arange(BROKEN + 1)[:, None], len(lengths), 1)
        for index in range(spelled.shape[1]):
            longer = np.flatnonzero(lengths > index)
            self.after[:, longer] = moves[self.after[:, longer], spelled[longer, index]]
        self.after[:, lengths == 0] = BROKEN
        self.after[0, JOIN] = 0
        self.blank = np.array([piece.isspace() for piece in piece_bytes])
        self.spaced = np.array([piece.startswith(b" ") for piece in piece_bytes]) & ~self.blank
        #: Whether a piece goes on with the word before it: it begins with a letter or a digit, or inside a character.
        self.continues = np.array([piece[:1].isalnum() or piece[:1] in _INSIDE_WORDS for piece in piece_bytes])
        #: Whether a piece could be part of a number: digits, or what some language puts between them.
        self.numeric = np.array([_NUMERIC.fullmatch(piece) is not None for piece in piece_bytes])
        self.unspaced = np.array([piece.startswith(_UNSPACED_STARTS) for piece in piece_bytes])

    def begins_word(self, pieces: np.ndarray, previous: np.ndarray, in_gap: np.ndarray) -> np.ndarray:
        """A word is what stands between spaces. `in_gap` says that the text so far is empty or ends in one."""
        begins = in_gap | (self.spaced[pieces] & (previous != JOIN)) | self.unspaced[pieces]
        return np.asarray(begins & ~self.blank[pieces] & (pieces != JOIN))
