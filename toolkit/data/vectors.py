"""A frozen table of pretrained vectors, with the tokenizer that finds a word's rows in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import tokenizers

_GROUP = 256


def pieces_of_words(tokenizer: tokenizers.Tokenizer, words: Sequence[str]) -> list[list[int]]:
    """Each word's pieces, from one call for all of them. The library shares many words out among its threads."""
    groups = [words[first : first + _GROUP] for first in range(0, len(words), _GROUP)]
    pieces: list[list[int]] = [[] for _ in words]
    for number, encoding in enumerate(tokenizer.encode_batch(groups, is_pretokenized=True, add_special_tokens=False)):
        for word, piece in zip(encoding.word_ids, encoding.ids, strict=True):
            pieces[number * _GROUP + (word or 0)].append(piece)
    return pieces


@dataclass
class Vectors:
    """`table` is (rows, width), in float16, or in int8 with a `scale` for each row."""

    tokenizer: tokenizers.Tokenizer
    table: np.ndarray
    whole_words: bool
    scale: np.ndarray | None = None

    def __post_init__(self) -> None:
        self.tokenizer.encode_special_tokens = True

    @property
    def width(self) -> int:
        return self.table.shape[1]

    def lookup(self, words: Sequence[str]) -> tuple[np.ndarray, list[int]]:
        """Each word's vector, the mean of its pieces', and how many pieces it has: 0 for an unknown word."""
        if self.whole_words:
            find = self.tokenizer.token_to_id
            found = (find(word) or find(word.lower()) for word in words)
            pieces = [[row] if row else [] for row in found]
        else:
            pieces = pieces_of_words(self.tokenizer, words)
            # A cased model shreds the capitals of a headline, and may know the same word as a name.
            shouted = [index for index, word in enumerate(words) if len(pieces[index]) > 1 and word.isupper()]
            calmed = pieces_of_words(self.tokenizer, [words[index].capitalize() for index in shouted])
            for index, calm in zip(shouted, calmed, strict=True):
                pieces[index] = min(pieces[index], calm, key=len)
        counts = np.fromiter(map(len, pieces), np.int64, len(pieces))
        rows = np.fromiter(chain.from_iterable(pieces), np.int64)
        first = np.cumsum(counts) - counts
        vectors = np.zeros((len(words), self.width), np.float16)
        vectors[counts == 1] = self._rows(rows[first[counts == 1]])
        for count in set(counts[counts > 1].tolist()):
            chosen = counts == count
            vectors[chosen] = self._rows(rows[first[chosen, None] + np.arange(count)]).mean(1, dtype=np.float32)
        return vectors, counts.tolist()

    def _rows(self, rows: np.ndarray) -> np.ndarray:
        return self.table[rows] if self.scale is None else self.table[rows] * self.scale[rows]
