"""Finishes the copies that a decoder began and lost track of.

A new name comes in many pieces, and a small model often stops short (`Timbu`) or goes round twice (`Siddharthart`).
Words that training saw are left alone, since the model may well have learned to change them.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from toolkit.text.tokenizer import count_words
from toolkit.text.words import gaps_and_words

_SHORTEST_NAME, _SHORTEST_NUMBER, _MOST_FAMILIAR = 5, 3, 50_000


def familiar_words(sources: Iterable[str], earlier: str) -> str:
    """The words that recur in training, in lower case, with spaces between them."""
    words = count_words(map(str.lower, sources)).items()
    counts = Counter({word: number for word, number in words if len(word) >= _SHORTEST_NAME and not word[0].isdigit()})
    recurring = (word for word, number in counts.most_common(_MOST_FAMILIAR) if number > 1)
    return " ".join(sorted({*earlier.split(), *recurring}))


@lru_cache(maxsize=4)
def _as_set(familiar: str) -> frozenset[str]:
    return frozenset(familiar.split())


def _is_new(word: str, familiar: str) -> bool:
    if word[:1].isdigit():
        return len(word) >= _SHORTEST_NUMBER and word[-1].isdigit()
    return len(word) >= _SHORTEST_NAME and word[0].isupper() and word.lower() not in _as_set(familiar)


def _shared_start(first: str, second: str) -> int:
    return [*map(str.__eq__, first, second), False].index(False)


def _likeness(written: str, wanted: str) -> int:
    """The characters that they share at their two ends, or 0 if that is too few for a copy."""
    start = _shared_start(written, wanted)
    shared = start + _shared_start(written[start:][::-1], wanted[start:][::-1])
    least = max(1 if wanted[0].isdigit() else 4, 0.6 * min(len(written), len(wanted)))
    return shared if start and shared >= least else 0


def _plain(word: str) -> str:
    """A number is the same with another language's separators."""
    return re.sub("[.,:]", "", word.lower())


def broken_copies(text: str, source: Sequence[str], familiar: str) -> dict[str, str]:
    """Each word of `text` that is a botched copy of a new name or number, with the word of `source` that it means."""
    found: dict[str, str] = {}
    if new := [word for word in dict.fromkeys(source) if _is_new(word, familiar)]:
        written, read = gaps_and_words(text)[1::2], set(map(_plain, source))
        kept, own = set(map(_plain, written)), [word for word in written if _plain(word) not in read]
        pairs = [
            (_likeness(word, wanted), word, wanted) for wanted in new if _plain(wanted) not in kept for word in own
        ]
        for likeness, word, wanted in sorted(pairs, reverse=True):
            if likeness and word not in found and wanted not in found.values() and not _is_spaced_out(wanted, text):
                found[word] = wanted
    return found


def _is_spaced_out(word: str, text: str) -> bool:
    """`1 250` is the whole number, though its first word looks like a copy that stopped short."""
    return re.search(rf"\b{' ?'.join(map(re.escape, _plain(word)))}\b", text) is not None


def mended(text: str, copies: Mapping[str, str]) -> str:
    return "".join(copies.get(part, part) for part in gaps_and_words(text)) if copies else text
