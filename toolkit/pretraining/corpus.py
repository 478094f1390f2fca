"""The text on disk: as passages, which the teacher reads, and as examples cut from them, which the backbone reads.

The teacher sees a whole passage, so its states know more than an example shows. Most examples are one sentence, as most
labelled data is, and the others are several.
"""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import pairwise
from pathlib import Path
from random import Random

import numpy as np

from toolkit.data.store import Store
from toolkit.errors import UserError, choices
from toolkit.io.documents import document_files
from toolkit.io.files import lines, suffix
from toolkit.io.hub import load_splits
from toolkit.io.rows import Record
from toolkit.pretraining.options import TextOptions
from toolkit.text.words import Splitter, Words, split_words, words_without_offsets

# Their markup would be learned as if it were the language.
_STRUCTURED = ("json", "jsonl", "csv", "tsv", "parquet", "xlsx", "xml", "html", "conll", "conllu")
PASSAGE_WORDS = 160
_SHORTEST_EXAMPLE = 3
_SENTENCE_ENDS = frozenset(".!?。！？।॥።۔؟")
# A passage draws one of these as its chance of being cut at each sentence end.
_CUT_CHANCES = (1.0, 1.0, 1.0, 1.0, 0.4, 0.0)
_FEWEST_PASSAGES = 4
# A word is rare if fewer paragraphs hold it than one for so many words of the text.
_RARE_ONCE_IN = 500_000
# No passage is ruled out for its lack of names, and a mere list of them gains nothing over prose.
_NOTABLE_SHARES = (0.03, 0.25)


def paragraphs_by_file(options: TextOptions) -> Iterator[Iterator[str]]:
    for source in options.text:
        if source.startswith("hf:"):
            yield _hub_paragraphs(source.removeprefix("hf:"), options.columns.get("text", "text"))
            continue
        for file in document_files([source]):
            yield _file_paragraphs(file, options.encoding)


def _file_paragraphs(file: Path, encoding: str) -> Iterator[str]:
    if suffix(file) in _STRUCTURED:
        raise UserError(
            f"{file} holds records, and --text takes plain text with one paragraph a line. Write its text out as that, "
            "or give its folder as hf:FOLDER with --columns text=NAME."
        )
    return (line for _, line in lines(file, encoding))


def _hub_paragraphs(name: str, column: str) -> Iterator[str]:
    splits = load_splits(name)
    rows = splits["train"] if "train" in splits else next(iter(splits.values()))
    if column not in rows.column_names:
        raise UserError(
            f"hf:{name} has no {column!r}. Name a column with --columns text=NAME. {choices(column, rows.column_names)}"
        )
    for batch in rows.select_columns(column).iter(256):
        for text in batch[column]:
            if not isinstance(text, str | None):
                raise UserError(f"The column {column!r} of hf:{name} isn't text. Use --columns text=NAME.")
            yield from (text or "").splitlines()


class Corpus:
    """Passages are numbered in a seeded random order, so that any first n of them are a sample.

    `examples` has a row for each: its passage, its first word there and the word after its last.
    """

    def __init__(self, files: Iterable[Iterable[str]], splitter: Splitter, seed: int, path: Path) -> None:
        self.splitter = splitter
        self._seed = seed
        #: How many different paragraphs hold each word.
        self.paragraph_counts: Counter[str] = Counter()
        digest = blake2b(digest_size=16)
        examples = array("i")
        file_numbers = array("i")
        random = Random(seed)

        def passages() -> Iterator[tuple[Record, int]]:
            seen: set[int] = set()
            for file_number, paragraph in ((number, own) for number, file in enumerate(files) for own in file):
                digest.update(paragraph.encode("utf-8", "surrogatepass") + b"\n")
                words = split_words(paragraph, splitter)
                if hash(paragraph) not in seen:
                    seen.add(hash(paragraph))
                    self.paragraph_counts.update(set(words.words))
                for start, stop, sentence_starts in _passages(words):
                    chance = random.choice(_CUT_CHANCES)
                    cuts = [start, *(cut for cut in sentence_starts if random.random() < chance), stop]
                    for first, end in pairwise(cuts):
                        examples.extend((len(file_numbers), first - start, end - start))
                    file_numbers.append(file_number)
                    yield {"text": paragraph[words.starts[start] : words.ends[stop - 1]]}, stop - start

        self._store = Store(path, passages())
        if len(self) < _FEWEST_PASSAGES:
            raise UserError(f"--text holds too little: {len(self)} lines of text. Pretraining needs thousands.")
        self.examples = np.frombuffer(examples, np.int32).reshape(-1, 3).copy()
        self._file_numbers = np.frombuffer(file_numbers, np.int32)
        self._reorder(np.random.default_rng(seed).permutation(len(self)))
        self._rare_count = self.words / _RARE_ONCE_IN
        self.digest = digest.hexdigest()

    def _reorder(self, order: np.ndarray) -> None:
        self._store = self._store.select(order)
        self._file_numbers = self._file_numbers[order]
        self.examples[:, 0] = np.argsort(order)[self.examples[:, 0]]
        #: How many words come before each passage, and then how many there are in all.
        self.first_word = np.concatenate([[0], self._store.numbers.cumsum()])
        #: The examples' numbers in the order of the text, and how many of them come before each passage.
        self.examples_in_order = np.argsort(self.examples[:, 0], kind="stable")
        self.first_example = np.concatenate([[0], np.bincount(self.examples[:, 0]).cumsum()])

    def favour(self, file_power: float, prefer_names: float) -> None:
        """Order the passages as a weighted sample (Efraimidis and Spirakis 2006): of small files, and of names."""
        weights = np.ones(len(self))
        if prefer_names:
            words = (words_without_offsets(record["text"], self.splitter) for record in self._store)
            shares = np.fromiter((sum(self.notable(own)) / max(len(own), 1) for own in words), float)
            weights = shares.clip(*_NOTABLE_SHARES) ** prefer_names
        sizes = np.bincount(self._file_numbers, self._store.numbers)[self._file_numbers]
        weighted_sizes = np.bincount(self._file_numbers, weights * self._store.numbers)[self._file_numbers]
        weights *= sizes**file_power / weighted_sizes
        self._reorder(np.argsort(np.random.default_rng([self._seed, 1]).exponential(size=len(self)) / weights))

    def notable(self, words: Sequence[str]) -> list[bool]:
        """Whether each word is rare, or has a capital in the middle of a sentence, as names do."""
        return [
            (word[0].isupper() and len(word) > 1 and before not in _SENTENCE_ENDS)
            or (self.paragraph_counts[word] < self._rare_count and word.isalpha())
            for before, word in zip([".", *words], words, strict=False)
        ]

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

    def example_texts(self, passages: range) -> list[str]:
        """Those of these passages, in the order of the text."""
        texts = dict(zip(passages, self.texts(passages), strict=True))
        words = {number: self.words_of(number, text) for number, text in texts.items()}
        chosen = self.examples_in_order[self.first_example[passages.start] : self.first_example[passages.stop]]
        return [
            texts[number][words[number].starts[start] : words[number].ends[stop - 1]]
            for number, start, stop in self.examples[chosen].tolist()
        ]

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
