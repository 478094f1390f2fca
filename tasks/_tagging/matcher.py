"""Finds the terms of a list among words, in a trie whose cost hardly grows with the list."""

from collections.abc import Callable, Sequence
from itertools import accumulate

import marisa_trie
import numpy as np

from toolkit.console import count, log
from toolkit.data.term_tables import TermTable
from toolkit.errors import shorten
from toolkit.text.words import gaps_and_words, nfc

from .nesting import by_depth

# First word, one past the last word, and the index of the label in `Matcher.labels`.
Match = tuple[int, int, int]
#: A term of capitals with at most so many letters matches only as written: `AS` and `AIDS` are not `as` and `aids`.
SHORT_CAPITALS = 4

# No word holds a line break, so it ends each word of a key. Terms then match however their words are spaced.
_END = "\n"
_LOOKALIKES = (("’", "'"), ("‐", "-"), ("‑", "-"), ("–", "-"))
_NO_LABEL = -1
_PAIR_FACTOR = 1_000_003


def _spelling(words: Sequence[str]) -> str:
    spelling = _END.join(words) + _END
    if not spelling.isascii():
        for typeset, typed in _LOOKALIKES:
            spelling = spelling.replace(typeset, typed)
    return spelling


def _folded(spelling: str) -> str:
    """Without case. Turkish İ folds to an i with a second dot."""
    return spelling.casefold().replace("i\u0307", "i")


def _is_short_capitals(term: str) -> bool:
    return term.isupper() and sum(map(str.isalpha, term)) <= SHORT_CAPITALS


def _hashes(words: Sequence[str]) -> np.ndarray:
    return np.fromiter(map(hash, words), np.int64, len(words))


class Matcher:
    """`labels` are the table's distinct values, in its order. `splitter` is that of the words to be searched."""

    def __init__(self, table: TermTable, splitter: int) -> None:
        numbers = {label: number for number, label in enumerate(dict.fromkeys(table.values))}
        self.labels = list(numbers)
        # What a spelling means where case decides: short capitals, and `Apple` beside an `apple` of another label.
        self._by_spelling: dict[str, int] = {}
        by_key: dict[str, int] = {}
        spellings: dict[str, str] = {}
        conflicts = []
        for term, value in zip(table.terms, table.values, strict=True):
            label = numbers[value]
            spelling = _spelling(gaps_and_words(nfc(term), splitter)[1::2])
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
        self._most_words = max(key.count(_END) for key in by_key)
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
        owners = np.searchsorted(row_starts, places, "right") - 1
        matches: list[list[Match]] = [[] for _ in rows]
        for place, row in zip(places.tolist(), owners.tolist(), strict=True):
            following = _END.join(folded[place : place + self._most_words]) + _END
            for key, key_id in self._trie.iter_prefixes_with_ids(following):
                size = key.count(_END)
                first = place - row_starts[row]
                label = self._by_id.item(key_id)
                if key in self._cased_keys:
                    label = self._by_spelling.get(_spelling(words[place : place + size]), label)
                if label != _NO_LABEL and (allowed is None or allowed(row, first, first + size)):
                    matches[row].append((first, first + size, label))
        return [by_depth(own)[0] if len(own) > 1 else own for own in matches]
