"""The text on disk: as passages, which the teacher reads, and as examples cut from them, which the backbone reads.

The teacher sees a whole passage, so its states know more than an example shows. Most examples are one sentence, as most
labelled data is, and the others are several.
"""

from array import array
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import pairwise
from pathlib import Path
from random import Random

import numpy as np

from toolkit.data.rows import Record
from toolkit.data.store import Store
from toolkit.errors import UserError
from toolkit.text.words import Words, split_words

PASSAGE_WORDS = 160
_SHORTEST_EXAMPLE = 3
_SENTENCE_ENDS = frozenset(".!?。！？।॥።۔؟")
# A passage draws one of these as its chance of being cut at each sentence end.
_CUT_CHANCES = (1.0, 1.0, 1.0, 1.0, 0.4, 0.0)
_FEWEST_PASSAGES = 4


class Corpus:
    """Passages are numbered in a seeded random order, so that any first n of them are a fair sample.

    `examples` has a row for each: its passage, its first word there and the word after its last.
    """

    def __init__(self, paragraphs: Iterable[str], splitter: int, seed: int, file: Path) -> None:
        self.splitter = splitter
        digest = blake2b(digest_size=16)
        examples = array("i")
        random = Random(seed)

        def passages() -> Iterator[tuple[Record, int]]:
            number = 0
            for paragraph in paragraphs:
                digest.update(paragraph.encode("utf-8", "surrogatepass") + b"\n")
                words = split_words(paragraph, splitter)
                for start, stop, sentence_starts in _passages(words):
                    chance = random.choice(_CUT_CHANCES)
                    cuts = [start, *(cut for cut in sentence_starts if random.random() < chance), stop]
                    for first, end in pairwise(cuts):
                        examples.extend((number, first - start, end - start))
                    yield {"text": paragraph[words.starts[start] : words.ends[stop - 1]]}, stop - start
                    number += 1

        store = Store(file, passages())
        if len(store) < _FEWEST_PASSAGES:
            raise UserError(f"--text holds too little: {len(store)} lines of text. Pretraining needs thousands.")
        order = np.random.default_rng(seed).permutation(len(store))
        self._store = store.select(order)
        self.examples = np.frombuffer(examples, np.int32).reshape(-1, 3).copy()
        self.examples[:, 0] = np.argsort(order)[self.examples[:, 0]]
        #: How many words come before each passage, and then how many there are in all.
        self.first_word = np.concatenate([[0], self._store.numbers.cumsum()])
        self.digest = digest.hexdigest()

    def __len__(self) -> int:
        return len(self._store)

    @property
    def words(self) -> int:
        return int(self.first_word[-1])

    def passages_within(self, words: int) -> int:
        """How many of the first passages it takes to have this many words."""
        return min(int(np.searchsorted(self.first_word, words)), len(self))

    def keep(self, words: int) -> None:
        """Only as many passages as hold this many words."""
        passages = self.passages_within(words)
        self._store = self._store.select(np.arange(passages))
        self.first_word = self.first_word[: passages + 1]

    def texts(self, numbers: Iterable[int]) -> list[str]:
        return [record["text"] for record in self._store.take(list(numbers))]

    def words_of(self, number: int, text: str) -> Words:
        """A passage's words, as many as were counted: a character may split otherwise once its neighbours are gone."""
        words = split_words(text, self.splitter)
        counted = int(self._store.numbers[number])
        if len(words.words) == counted:
            return words
        kept = [min(place, len(words.words) - 1) for place in range(counted)]
        return Words([words.words[n] for n in kept], [words.starts[n] for n in kept], [words.ends[n] for n in kept])


def _passages(words: Words) -> Iterator[tuple[int, int, list[int]]]:
    """Each passage's first word, the word after its last, and the words in between that begin a sentence."""
    tokens = words.words
    start = 0
    while start < len(tokens):
        stop = min(start + PASSAGE_WORDS, len(tokens))
        candidates = range(start + _SHORTEST_EXAMPLE, stop - _SHORTEST_EXAMPLE + 1)
        sentence_starts = [at for at in candidates if tokens[at - 1] in _SENTENCE_ENDS and _begins_sentence(words, at)]
        if stop < len(tokens) and sentence_starts:
            stop = sentence_starts.pop()
        yield start, stop, sentence_starts
        start = stop


def _begins_sentence(words: Words, at: int) -> bool:
    """A rough rule, as a wrong cut only makes an example shorter. It spares initials and titles before names."""
    if words.words[at - 1] != ".":
        return words.words[at] not in _SENTENCE_ENDS
    before = words.words[at - 2]
    is_abbreviation = len(before) <= 2 and before.istitle()
    return words.starts[at] > words.ends[at - 1] and not words.words[at].islower() and not is_abbreviation
