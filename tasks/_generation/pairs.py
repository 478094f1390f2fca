"""What translation and summarization have in common: `{"source", "target"}`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from random import Random
from typing import TypeVar

import numpy as np

from toolkit.data.batching import by_length
from toolkit.decoding.copying import CopyConstraint
from toolkit.decoding.phrases import Phrase, PhraseConstraint
from toolkit.decoding.predictor import Predictor
from toolkit.errors import Skipped
from toolkit.io.formats.json_files import listed_texts
from toolkit.io.parser import FileParser
from toolkit.io.records import Schema
from toolkit.io.rows import Record, Report, Row, as_text, missing, text_field
from toolkit.text.padding import pad
from toolkit.text.tokenizer import Arrays, Tokenizer
from toolkit.text.vocabulary import count_words, word_hash
from toolkit.text.words import has_unspaced_script, nfc

from .formats.parser import PairParser
from .quality import spoiled_pairs
from .settings import PairState
from .task import GeneratingTask, Output, Settings, plain_units, utf8_constraint
from .view import PairView

_MOST_FAMILIAR = 50_000
SEARCH_TOKENS = 8192


State = TypeVar("State", bound=PairState)


def references(record: Record) -> list[str]:
    target = record["target"]
    return [nfc(text) for text in ([target] if isinstance(target, str) else target)]


class PairSchema(Schema):
    one_right_answer = False

    def texts(self, record: Record) -> Iterable[str]:
        return [record["source"], *references(record)]

    def written(self, record: Record) -> Iterable[str]:
        return references(record)


def familiar_hashes(sources: Iterable[str], earlier: str) -> str:
    """Of the words that recur in training, in lower case, with spaces between. The model may change those freely."""
    counts = count_words(map(str.lower, sources)).times
    words = Counter({word: count for word, count in counts.items() if len(word) > 1 and word[0].isalpha()})
    recurring = (word for word, count in words.most_common(_MOST_FAMILIAR) if count > 1)
    return " ".join(sorted({*earlier.split(), *map(word_hash, recurring)}))


@lru_cache(maxsize=8)
def as_set(familiar: str) -> frozenset[str]:
    return frozenset(familiar.split())


@lru_cache(maxsize=50_000)
def _is_among(word: str, familiar: str) -> bool:
    return len(word) == 1 or word_hash(word.lower()) in as_set(familiar)


def remaining_pieces(source: Sequence[str], tokenizer: Tokenizer, familiar: str) -> list[int]:
    """For each piece of the source, how many are left of its name or its number, and 0 for any other."""
    known = as_set(familiar)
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


class PairTask(GeneratingTask[Settings, State]):
    inputs = ("source",)

    parser: FileParser = PairParser()
    view = PairView()

    def record(self, row: Row, report: Report) -> Record:
        if absent := [name for name in ("source", "target") if name not in row.values]:
            raise missing(row.values, *absent)
        source = text_field(row.values, "source")
        given = listed_texts(row.values["target"])
        texts = [as_text(text, "target") for text in (given if isinstance(given, list) else [given])]
        targets = [text for text in texts if text.strip()]
        if not source.strip() or not targets:
            raise Skipped("one side is empty")
        return self.schema.other_keys(row.values) | {
            "source": source,
            "target": targets if len(targets) > 1 else targets[0],
        }

    def prepare(self, records: Iterable[Record]) -> None:
        sources = (record["source"] for record in records)
        self.state.familiar_hashes = familiar_hashes(sources, self.state.familiar_hashes)

    def is_familiar(self, word: str) -> bool:
        return _is_among(word, self.state.familiar_hashes)

    def is_unlike_training(self, output: Record) -> bool:
        """A weak model scores low on anything, but it still knows its words."""
        words = [word for word in output["source"][:1000].split() if word.isalpha() and not has_unspaced_script(word)]
        is_foreign = len(words) > 2 and sum(map(self.is_familiar, words)) < len(words) / 4
        return is_foreign or super().is_unlike_training(output)

    def spoiled(self, records: list[Record], random: Random) -> Iterable[Record]:
        return spoiled_pairs(records, random)

    def fit_source(self, source: list[str], tokenizer: Tokenizer) -> list[str]:
        """As many of the units as the model reads at once."""
        most = self.settings.decoder.max_source
        if sum(len(unit.encode()) + 1 for unit in source) <= most:  # a unit has at most a piece a byte, and its space
            return source
        lengths = np.cumsum([len(pieces) for pieces in tokenizer.pieces_of(source[:most])])
        return source[: max(1, int(np.searchsorted(lengths, most, "right")))]

    def pair_examples(
        self, source: list[str], record: Record, tokenizer: Tokenizer, report: Report
    ) -> Iterator[tuple[Record, int]]:
        most = self.settings.decoder.max_target
        length = len(tokenizer.encode_units(source))
        for target in map(plain_units, references(record)):
            if (pieces := len(tokenizer.encode_units(target))) > most:
                report.note(f"not trained on, as the target is over --decoder.max-target ({most} pieces)")
            elif source and target:
                yield {"source": source, "target": target}, max(length, pieces + 1)

    def arrays(self, examples: list[Record], tokenizer: Tokenizer, random: np.random.Generator) -> Arrays:
        targets = self.targets([[example["target"]] for example in examples], tokenizer)
        return tokenizer.by_piece([example["source"] for example in examples], rounded=True) | {"targets": targets}

    def generate_from(
        self,
        sources: list[list[str]],
        limit: Callable[[np.ndarray], np.ndarray],
        predictor: Predictor,
        phrases: list[list[Phrase]] | None = None,
    ) -> list[list[Output]]:
        """`limit` gives the most pieces to write, from the number read. Each source has equally many `phrases`."""
        tokenizer = predictor.tokenizer
        tokenizer.learn_words(sources)
        lengths = np.array([len(tokenizer.encode_units(source)) for source in sources], np.int64)
        outputs: list[list[Output]] = [[Output("", 1.0)] for _ in sources]
        real = np.flatnonzero(lengths)
        rows = self.search_rows() if phrases is None else min(self.search_rows(), 32)
        batches = [real[batch] for batch in by_length(lengths[real], SEARCH_TOKENS, rows)]

        def search(chosen: np.ndarray) -> list[list[Output]]:
            batch = [sources[index] for index in chosen]
            arrays = tokenizer.by_piece(batch)
            copies = self._copy_constraint(batch, arrays["ids"][..., 0], tokenizer)
            limits = limit(lengths[chosen])
            if phrases is None:
                return self.generate(arrays, batch, limits, predictor, copies)
            required = [phrases[index] for index in chosen]
            limits = limits + [sum(len(phrase.pieces) for phrase in own) for own in required]
            constraint = PhraseConstraint(required, utf8_constraint(tokenizer).continues, arrays["ids"][..., 0])
            return self.generate(arrays, batch, limits, predictor, copies, constraint)

        for chosen, of_batch in zip(batches, predictor.backend.map(search, batches), strict=True):
            for index, found in zip(chosen, of_batch, strict=True):
                outputs[index] = found
        return outputs

    def _copy_constraint(
        self, sources: list[list[str]], pieces: np.ndarray, tokenizer: Tokenizer
    ) -> CopyConstraint | None:
        if not (self.settings.decoder.copies and self.settings.search.whole_copies):
            return None
        remaining = pad([remaining_pieces(source, tokenizer, self.state.familiar_hashes) for source in sources])
        return CopyConstraint(pieces, remaining, utf8_constraint(tokenizer)) if remaining.any() else None
