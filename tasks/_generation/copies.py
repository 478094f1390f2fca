"""Which words of a source the search keeps whole once it has begun to copy them: new names, and numbers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby

from toolkit.text.tokenizer import Tokenizer
from toolkit.text.vocabulary import count_words, word_hash

from .task import utf8_constraint

_MOST_FAMILIAR = 50_000


def familiar_hashes(sources: Iterable[str], earlier: str) -> str:
    """Of the words that recur in training, in lower case, with spaces between. The model may change those freely."""
    counts = count_words(map(str.lower, sources)).times
    words = Counter({word: count for word, count in counts.items() if len(word) > 1 and word[0].isalpha()})
    recurring = (word for word, count in words.most_common(_MOST_FAMILIAR) if count > 1)
    return " ".join(sorted({*earlier.split(), *map(word_hash, recurring)}))


@lru_cache(maxsize=8)
def _as_set(familiar: str) -> frozenset[str]:
    return frozenset(familiar.split())


def remaining_pieces(source: Sequence[str], tokenizer: Tokenizer, familiar: str) -> list[int]:
    """For each piece of the source, how many are left of its name or its number, and 0 for any other."""
    known = _as_set(familiar)
    remaining: list[int] = []
    for word, pieces in zip(source, tokenizer.pieces_of(source), strict=True):
        if word[:1].isdigit():
            remaining += _numbers(pieces, tokenizer)
        elif len(pieces) > 1 and word.lower() != word and word_hash(word.lower()) not in known:
            remaining += range(len(pieces), 0, -1)
        else:
            remaining += [0] * len(pieces)
    return remaining


def _numbers(pieces: list[int], tokenizer: Tokenizer) -> list[int]:
    """A number's unit or ending is the language's to choose: `1990s` may become `1990er`."""
    remaining: list[int] = []
    for is_number, run in groupby(utf8_constraint(tokenizer).numeric[pieces]):
        length = len(list(run))
        remaining += range(length, 0, -1) if is_number else [0] * length
    return remaining
