"""Finds the terms of a list among words, at a cost that hardly grows with the list."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate

import marisa_trie
import numpy as np

from toolkit.console import count, log
from toolkit.errors import shorten
from toolkit.io.term_tables import TermTable
from toolkit.text.folding import fold_characters
from toolkit.text.words import gaps_and_words, nfc

# First word, one past the last word, and the index of the label in `Matcher.labels`.
Match = tuple[int, int, int]
#: A term of capitals with at most so many letters matches only as written: `AS` and `AIDS` are not `as` and `aids`.
SHORT_CAPITALS = 4

# No word holds a line break, so it ends each word of a key. Terms then match however their words are spaced.
_END = "\n"
_NO_LABEL = -1
_PAIR_FACTOR = 1_000_003
_INVERSE_FACTOR = pow(_PAIR_FACTOR, -1, 2**64)


def _spelling(words: Sequence[str]) -> str:
    return fold_characters(_END.join(words) + _END).replace("–", "-")


def _folded(spelling: str) -> str:
    """Without case. Turkish İ folds to an i with a second dot."""
    return spelling.casefold().replace("i\u0307", "i")


def _is_short_capitals(term: str) -> bool:
    return term.isupper() and sum(map(str.isalpha, term)) <= SHORT_CAPITALS


def _hashes(words: Sequence[str]) -> np.ndarray:
    return np.fromiter(map(hash, words), np.int64, len(words))


class _Stretches:
    """The hash of any stretch of some words, in constant time (Karp and Rabin 1987). Sums wrap round at 64 bits."""

    def __init__(self, hashes: np.ndarray) -> None:
        powers = np.full(len(hashes), _PAIR_FACTOR, np.uint64).cumprod()
        self._inverse_powers = np.full(len(hashes), _INVERSE_FACTOR, np.uint64).cumprod()
        self._sums = np.insert((hashes.view(np.uint64) * powers).cumsum(), 0, 0)

    def hashes(self, firsts: np.ndarray, length: int) -> np.ndarray:
        return np.asarray((self._sums[firsts + length] - self._sums[firsts]) * self._inverse_powers[firsts])


def _key_hashes(keys: list[str]) -> dict[int, np.ndarray]:
    """The keys' sorted hashes by their number of words, longest first."""
    lengths = np.array([key.count(_END) for key in keys])
    firsts = lengths.cumsum() - lengths
    stretches = _Stretches(_hashes("".join(keys).split(_END)))
    longest_first = np.unique(lengths)[::-1].tolist()
    return {length: np.sort(stretches.hashes(firsts[lengths == length], length)) for length in longest_first}


class Matcher:
    """`labels` are the table's distinct values, in its order. `cuts` are those of the words to be searched."""

    def __init__(self, table: TermTable, cuts: int) -> None:
        numbers = {label: number for number, label in enumerate(dict.fromkeys(table.values))}
        self.labels = list(numbers)
        # What a spelling means where case decides: short capitals, and `Apple` beside an `apple` of another label.
        self._by_spelling: dict[str, int] = {}
        by_key: dict[str, int] = {}
        spellings: dict[str, str] = {}
        conflicts = []
        for term, value in zip(table.terms, table.values, strict=True):
            label = numbers[value]
            spelling = _spelling(gaps_and_words(nfc(fold_characters(term)), cuts)[1::2])
            key = _folded(spelling)
            earlier = by_key.setdefault(key, _NO_LABEL)
            if _is_short_capitals(term) or earlier not in (_NO_LABEL, label):
                if spellings.get(key) == spelling or self._by_spelling.setdefault(spelling, label) != label:
                    conflicts.append(term)
            elif earlier == _NO_LABEL:
                by_key[key] = label
                spellings[key] = spelling
        if conflicts:
            log.warning(
                f"{table.origin}: {count(len(conflicts), 'term')} listed again with another label, such as "
                f"{shorten(conflicts[0])}. The first label counts."
            )
        self._cased_keys = set(map(_folded, self._by_spelling))
        self._trie = marisa_trie.Trie(by_key, num_tries=1)
        self._by_id = np.empty(len(by_key), np.int32)
        self._by_id[list(map(self._trie.key_id, by_key))] = list(by_key.values())
        self._hashes_by_length = _key_hashes(list(by_key))
        self._openings = self._opening_filter(list(by_key))

    @staticmethod
    def _opening_filter(keys: list[str]) -> np.ndarray:
        """A Bloom filter of each term's first two words, so that the trie is asked only where a term may begin."""
        firsts = _hashes([key[: key.index(_END)] for key in keys])
        seconds = _hashes([key.split(_END, 2)[1] for key in keys])
        openings = np.zeros(2 ** (32 * len(keys)).bit_length(), bool)
        openings[(firsts * _PAIR_FACTOR + seconds) & (len(openings) - 1)] = True
        return openings

    def find(
        self, rows: Sequence[Sequence[str]], allowed: Callable[[int, int, int], bool] | None = None
    ) -> list[list[Match]]:
        """Each row's matches, in order. Of those that overlap, the longest that `allowed(row, first, stop)` wins."""
        # All rows are searched as one, with an empty word after each, which no term holds.
        words: list[str] = []
        for own in rows:
            words += own
            words.append("")
        folded = _folded(_spelling(words)).split(_END)
        hashes = _hashes(folded)
        alone = hashes[:-1] * _PAIR_FACTOR + hash("")
        paired = hashes[:-1] * _PAIR_FACTOR + hashes[1:]
        slots = len(self._openings) - 1
        places = np.flatnonzero(self._openings[alone & slots] | self._openings[paired & slots])

        row_starts = list(accumulate((len(row) + 1 for row in rows), initial=0))
        stretches = _Stretches(hashes)
        taken = np.zeros(len(hashes), bool)
        matches: list[list[Match]] = [[] for _ in rows]
        for length, known in self._hashes_by_length.items():
            # All that is taken is at least this long, so a stretch is free if both its ends are.
            places = places[~taken[places]]
            firsts = places[places + length < len(hashes)]
            firsts = firsts[~taken[firsts + length - 1]]
            found = stretches.hashes(firsts, length)
            for place in firsts[known[np.searchsorted(known, found) % len(known)] == found].tolist():
                if taken[place]:
                    continue
                row = bisect_right(row_starts, place) - 1
                first = place - row_starts[row]
                label = self._label(folded[place : place + length], words[place : place + length])
                if label != _NO_LABEL and (allowed is None or allowed(row, first, first + length)):
                    matches[row].append((first, first + length, label))
                    taken[place : place + length] = True
        return [sorted(own) if len(own) > 1 else own for own in matches]

    def entries(self) -> tuple[list[str], list[int], list[int]]:
        """All keys and spellings, each with its `KeyKind` of native/engine/terms.h, and with its label or -1."""
        keys, ids = zip(*self._trie.items(), strict=True) if len(self._trie) else ((), ())
        kinds = [int(key in self._cased_keys) for key in keys] + [2] * len(self._by_spelling)
        return [*keys, *self._by_spelling], kinds, [*self._by_id[list(ids)].tolist(), *self._by_spelling.values()]

    def _label(self, folded: Sequence[str], written: Sequence[str]) -> int:
        key = _END.join(folded) + _END
        key_id = self._trie.get(key)
        label = _NO_LABEL if key_id is None else self._by_id.item(key_id)
        return self._by_spelling.get(_spelling(written), label) if key in self._cased_keys else label
