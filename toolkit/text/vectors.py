"""A frozen table of pretrained vectors, with the tokenizer that finds a word's rows in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress
from typing import Any, Self

import numpy as np
import tokenizers

_GROUP = 256
#: A table whose numbers are no larger is stored with two of them in a byte.
LARGEST_NIBBLE = 7


def pieces_of_words(tokenizer: tokenizers.Tokenizer, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """All the words' pieces in a row, and how many each word has. The library's threads share the work."""
    if len(words) <= _GROUP:  # waking the threads would take longer than the work
        encoding = tokenizer.encode(words, is_pretokenized=True, add_special_tokens=False)
        owners = np.array(encoding.word_ids, np.int64)
        return np.array(encoding.ids, np.int64), np.bincount(owners, minlength=len(words))
    groups = [words[first : first + _GROUP] for first in range(0, len(words), _GROUP)]
    encodings = tokenizer.encode_batch(groups, is_pretokenized=True, add_special_tokens=False)
    counts = np.zeros((len(groups), _GROUP), np.int64)
    for own, encoding in zip(counts, encodings, strict=True):
        own[:] = np.bincount(np.array(encoding.word_ids, np.int64), minlength=_GROUP)
    pieces = np.fromiter(chain.from_iterable(encoding.ids for encoding in encodings), np.int64)
    return pieces, counts.ravel()[: len(words)]


@dataclass
class Vectors:
    """`table` is (rows, width), in float16, or in int8 with a `scale` for each row.

    `vocabulary` is the tokenizer or its JSON. Building a large one is slow, and the native engine seldom needs it.
    """

    vocabulary: tokenizers.Tokenizer | str
    table: np.ndarray
    whole_words: bool
    scale: np.ndarray | None = None

    @cached_property
    def tokenizer(self) -> tokenizers.Tokenizer:
        given = self.vocabulary
        tokenizer = tokenizers.Tokenizer.from_str(given) if isinstance(given, str) else given
        tokenizer.encode_special_tokens = True
        return tokenizer

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.tokenizer_json, self.table, self.whole_words, self.scale)

    @property
    def tokenizer_json(self) -> str:
        return self.vocabulary if isinstance(self.vocabulary, str) else self.vocabulary.to_str()

    @classmethod
    def of_arrays(
        cls, vocabulary: tokenizers.Tokenizer | str, arrays: Mapping[str, np.ndarray], whole_words: bool
    ) -> Self:
        """From what `arrays` gave."""
        if "nibbles" not in arrays:
            return cls(vocabulary, arrays["table"], whole_words, arrays.get("scale"))
        nibbles = arrays["nibbles"]
        halves = np.empty((len(nibbles), 2, nibbles.shape[1]), np.uint8)
        np.right_shift(nibbles, 4, out=halves[:, 0])
        np.bitwise_and(nibbles, 15, out=halves[:, 1])
        table = halves.reshape(len(nibbles), -1).view(np.int8)
        table -= np.int8(LARGEST_NIBBLE)
        return cls(vocabulary, table, whole_words, arrays["scale"].astype(np.float32))

    def arrays(self) -> dict[str, np.ndarray]:
        """The table as it is stored."""
        if self.scale is None:
            return {"table": self.table}
        if self.width % 2 or np.abs(self.table).max() > LARGEST_NIBBLE:
            return {"table": self.table, "scale": self.scale}
        high, low = np.hsplit((self.table + np.int8(LARGEST_NIBBLE)).view(np.uint8), 2)
        return {"nibbles": high << 4 | low, "scale": self.scale.astype(np.float16)}

    @property
    def width(self) -> int:
        return self.table.shape[1]

    def lookup(self, words: Sequence[str]) -> tuple[np.ndarray, list[int]]:
        """Each word's vector, the mean of its pieces', and how many pieces it has: 0 for an unknown word."""
        if self.whole_words:
            find = self.tokenizer.token_to_id
            found = np.array([find(word) or find(word.lower()) or 0 for word in words], np.int64)
            rows = found[found > 0]
            counts = np.sign(found)
        else:
            rows, counts = pieces_of_words(self.tokenizer, self._truecased(words))
        first = counts.cumsum() - counts
        vectors = np.zeros((len(words), self.width), np.float16)
        sizes = counts.tolist()
        for count in set(sizes) - {0}:
            (chosen,) = (counts == count).nonzero()
            pieces = self._rows(rows[first[chosen, None] + np.arange(count)])
            vectors[chosen] = pieces[:, 0] if count == 1 else np.add.reduce(pieces, 1, np.float32) / count
        return vectors, sizes

    def _truecased(self, words: Sequence[str]) -> Sequence[str]:
        """A cased model shreds the capitals of a headline, and may know the same word as a name."""
        capitals = [word for word in words if len(word) > 1 and word.isupper()]
        if not capitals:
            return words
        _, counts = pieces_of_words(self.tokenizer, [*capitals, *map(str.capitalize, capitals)])
        as_written, as_name = counts.reshape(2, -1)
        better = {word: word.capitalize() for word in compress(capitals, as_name < as_written)}
        return [better.get(word, word) for word in words]

    def _rows(self, rows: np.ndarray) -> np.ndarray:
        return self.table[rows] if self.scale is None else self.table[rows] * self.scale[rows]
