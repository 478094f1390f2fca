"""Learning pieces from a user's text, without spelling out its rare words.

A model folder gets shared, and a tokenizer's pieces can be read. So by default a piece must occur in several records.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, repeat
from zlib import crc32

import tokenizers
from tokenizers import decoders, models, pre_tokenizers, trainers

from toolkit.text.folding import fold
from toolkit.text.lexicon import SPECIALS, spelled
from toolkit.text.words import gaps_and_words, nfc

#: A piece or a stored word that comes from the user's text alone occurs in at least so many records.
LEAST_RECORDS = 5


@dataclass
class WordCounts:
    """How often each word occurs, and the first few records that hold it."""

    times: Counter[str] = field(default_factory=Counter)
    records: dict[str, list[int]] = field(default_factory=dict)


def count_words(records: Iterable[str | Iterable[str]], folds: bool = True) -> WordCounts:
    """A record is a text, or its several texts. A text that comes again, as a context does, is no further record."""
    counts = WordCounts()
    seen: set[int] = set()
    for record in records:
        texts = [record] if isinstance(record, str) else list(record)
        owner = hash(tuple(texts))
        for text in texts:
            words = _words(text)
            # A model reads the folded text, and may have to write it as it is.
            if folds and (folded := fold(text).text) != text:
                words += (Counter(_words(folded)) - Counter(words)).elements()
            counts.times.update(words)
            if hash(text) not in seen:
                seen.add(hash(text))
                _note_record(counts, words, owner)
    return counts


def _words(text: str) -> list[str]:
    return gaps_and_words(nfc(text))[1::2]


def _note_record(counts: WordCounts, words: list[str], owner: int) -> None:
    for word in set(words):
        owners = counts.records.setdefault(word, [])
        if len(owners) < LEAST_RECORDS and owner not in owners:
            owners.append(owner)


def word_hash(word: str) -> str:
    """What a model stores in the place of a word that it need only recognize."""
    return f"{crc32(word.encode(errors='surrogatepass')):08x}"


def learn_pieces(counts: WordCounts, size: int, least_times: int | None) -> tokenizers.Tokenizer:
    """A byte-level BPE of up to `size` pieces, each seen `least_times`, or else in `LEAST_RECORDS` records."""
    bpe = tokenizers.Tokenizer(models.BPE())
    bpe.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    bpe.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        min_frequency=least_times or LEAST_RECORDS,
        special_tokens=SPECIALS,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    bpe.train_from_iterator(chain.from_iterable(repeat(spelled(word), n) for word, n in counts.times.items()), trainer)
    return bpe if least_times else _without_rare_pieces(bpe, counts)


def _without_rare_pieces(bpe: tokenizers.Tokenizer, counts: WordCounts) -> tokenizers.Tokenizer:
    """A name that one record repeats is frequent, and still rare."""
    described = json.loads(bpe.to_str())
    model = described["model"]

    # The records of each word's pieces, and of the smaller pieces that those were merged from.
    records: defaultdict[str, set[int]] = defaultdict(set)
    encodings = bpe.encode_batch(list(map(spelled, counts.records)), add_special_tokens=False)
    for encoding, owners in zip(encodings, counts.records.values(), strict=True):
        for piece in encoding.tokens:
            if len(records[piece]) < LEAST_RECORDS:
                records[piece].update(owners)
    for left, right in sorted(model["merges"], key=lambda pair: -len("".join(pair))):
        for part in (left, right):
            if len(records[part]) < LEAST_RECORDS:
                records[part].update(records[left + right])

    rare = {left + right for left, right in model["merges"] if len(records[left + right]) < LEAST_RECORDS}
    model["merges"] = [[left, right] for left, right in model["merges"] if left + right not in rare]
    kept = [piece for piece in sorted(model["vocab"], key=model["vocab"].get) if piece not in rare]
    model["vocab"] = {piece: number for number, piece in enumerate(kept)}
    return tokenizers.Tokenizer.from_str(json.dumps(described))
