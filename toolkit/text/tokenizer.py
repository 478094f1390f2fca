"""The one tokenizer of all tasks: a lossless byte-level BPE over words.

A word has the same pieces wherever it stands. Letters and digits carry their usual leading space, and where the text
has none (`T-shirt`), a JOIN piece before the word takes it away. So pieces can be cached by word and copied from
source to target, and no encoder that reads words can lean on spacing.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
import tokenizers

from toolkit.config.groups import BackboneSettings
from toolkit.text.lexicon import JOIN, PIECE_SLOTS, SPECIALS, Lexicon
from toolkit.text.padding import length_mask
from toolkit.text.vectors import Vectors
from toolkit.text.vocabulary import WordCounts, learn_pieces
from toolkit.text.words import Splitter, Words, gaps_and_words, split_words, takes_space

Arrays = dict[str, np.ndarray]


def units(text: str) -> list[str]:
    """A text as words, unusual whitespace, and an empty string for each JOIN."""
    parts = gaps_and_words(text)
    if parts[0] or (len(parts) > 1 and takes_space(parts[1])):
        parts[0] = " " + parts[0]  # `decode` takes it off again
    found: list[str] = []
    for gap, word in zip(parts[::2], [*parts[1::2], ""], strict=True):
        spaced = takes_space(word)
        joined = spaced and not gap.endswith(" ")
        gap = gap[:-1] if spaced and not joined else gap
        if gap:
            found.append(gap)
        if joined:
            found.append("")
        if word:
            found.append(word)
    return found


class Tokenizer:
    def __init__(self, bpe: tokenizers.Tokenizer, vectors: Sequence[Vectors], settings: BackboneSettings) -> None:
        bpe.encode_special_tokens = True  # a text that spells a special piece stays text
        self.bpe = bpe
        self.vectors = list(vectors)
        self.settings = settings
        self.splitter = Splitter(settings.splitter, settings.fold, self.knows)
        self.size: int = bpe.get_vocab_size()
        self.vector_width = sum(source.width for source in vectors)
        self._lexicon = Lexicon(bpe, self.vectors)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.bpe, self.vectors, self.settings)

    def __deepcopy__(self, _: dict[int, Any]) -> Self:
        """A tokenizer never changes, so copies of a network share it and its large tables."""
        return self

    @classmethod
    def train(cls, counts: WordCounts, settings: BackboneSettings, vectors: Sequence[Vectors] = ()) -> Self:
        return cls(learn_pieces(counts, settings.vocabulary, settings.piece_count), vectors, settings)

    def knows(self, word: str) -> bool:
        """Whether a word is common enough to be one piece: of the pretrained table, which has seen more, or of ours."""
        if self.vectors:
            return self.vectors[0].lookup([word])[1] == [1]
        return len(self.pieces_of([word])[0]) == 1

    def split_words(self, text: str) -> Words:
        return split_words(text, self.splitter)

    def encode(self, text: str) -> list[int]:
        return self.encode_units(units(text))

    def encode_units(self, words: Sequence[str]) -> list[int]:
        return list(chain.from_iterable(self.pieces_of(words)))

    def decode(self, pieces: Iterable[int]) -> str:
        """The text of these pieces. Bytes that form no character are left out."""
        parts = []
        joined = True
        for piece in pieces:
            parts.append(self.piece_bytes[piece].removeprefix(b" ") if joined else self.piece_bytes[piece])
            joined = piece == JOIN
        return b"".join(parts).decode("utf-8", "ignore")

    def pieces_of(self, words: Sequence[str]) -> list[list[int]]:
        return self._lexicon.pieces(words)

    def learn_words(self, texts: Iterable[Sequence[str]]) -> None:
        """Fill the cache for many batches at once, which is quicker than batch by batch."""
        self._lexicon.lookup(list(set(chain.from_iterable(texts))))

    @cached_property
    def piece_bytes(self) -> list[bytes]:
        # A byte-level vocabulary writes printable bytes as themselves, and the others as U+0100 and up.
        shown = [*range(33, 127), *range(161, 173), *range(174, 256)]
        hidden = dict(enumerate((byte for byte in range(256) if byte not in shown), 256))
        tokens = (self.bpe.id_to_token(piece) or "" for piece in range(len(SPECIALS), self.size))
        return [b""] * len(SPECIALS) + [token.translate(hidden).encode("latin-1") for token in tokens]

    def by_text(self, texts: Iterable[str]) -> Arrays:
        """`by_word`, for texts that aren't split yet."""
        return self.by_word([self.split_words(text).words for text in texts])

    def by_word(self, texts: Sequence[Sequence[str]], rounded: bool = False) -> Arrays:
        """The backbone's input with one position per word: `ids` (B, T, SLOTS), `vectors` (B, T, V), `mask` (B, T)."""
        entries = self._lexicon.lookup(list(chain.from_iterable(texts)))
        mask = length_mask([len(words) for words in texts], rounded)
        rows = np.zeros(mask.shape, np.int64)
        rows[mask] = entries.rows
        return {"ids": entries.ids.take(rows, 0), "vectors": entries.vectors.take(rows, 0), "mask": mask}

    def by_piece(self, texts: Sequence[Sequence[str]], rounded: bool = False) -> Arrays:
        """The same with one position per piece, for heads that copy. Each text is a list of `units`."""
        pieces = [self.pieces_of(words) for words in texts]
        arrays = self.by_word(
            [
                [word for word, own in zip(words, of_text, strict=True) for _ in own]
                for words, of_text in zip(texts, pieces, strict=True)
            ],
            rounded,
        )
        arrays["ids"][..., :PIECE_SLOTS] = 0
        arrays["ids"][arrays["mask"], 0] = [piece for of_text in pieces for own in of_text for piece in own]
        return arrays
