"""What the native splitter knows of a character. It asks the `regex` library, so both splitters share one Unicode."""

from functools import cache

import numpy as np
import regex

from toolkit.text.words import WORD_CLASSES

# These follow WORD_CLASSES, in the order of the bits in engine/words.h.
_CLUSTER_CLASSES = (
    r"[\p{GCB=Control}\r\n]",
    r"\p{GCB=Extend}",
    r"\p{GCB=ZWJ}",
    r"\p{GCB=SpacingMark}",
    r"\p{GCB=Prepend}",
    r"\p{GCB=Regional_Indicator}",
    r"\p{Extended_Pictographic}",
    r"\p{GCB=L}",
    r"\p{GCB=V}",
    r"\p{GCB=T}",
    r"\p{GCB=LV}",
    r"\p{GCB=LVT}",
    r"\p{InCB=Consonant}",
    r"\p{InCB=Linker}",
    r"\p{InCB=Extend}",
    # What a conjunct begins with. Newer versions of Unicode ask for no consonant before the virama.
    r"\p{InCB=Linker}" if regex.fullmatch(r"\X", "\u094d\u0937") else r"\p{InCB=Consonant}",
)


@cache
def _runs() -> list[regex.Pattern[str]]:
    return [regex.compile(f"{pattern}+", regex.V1) for pattern in (*WORD_CLASSES, *_CLUSTER_CLASSES)]


def classify(start: int, stop: int) -> bytes:
    """For each of these code points, 32 bits that say which classes it is in."""
    characters = "".join(map(chr, range(start, stop)))
    classes = np.zeros(len(characters), np.uint32)
    for bit, pattern in enumerate(_runs()):
        for run in pattern.finditer(characters):
            classes[run.start() : run.end()] |= 1 << bit
    return classes.tobytes()
