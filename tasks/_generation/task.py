"""What every task that writes text has in common."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import exp
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from toolkit.data.rows import Record
from toolkit.decoding.beam import Hypothesis, beam_search
from toolkit.decoding.consensus import agreements
from toolkit.decoding.copying import CopyConstraint
from toolkit.decoding.phrases import PhraseConstraint
from toolkit.decoding.predictor import Predictor
from toolkit.decoding.settings import SearchSettings
from toolkit.decoding.utf8 import Utf8Constraint
from toolkit.task import Task
from toolkit.text.lexicon import END, SPECIALS
from toolkit.text.padding import pad
from toolkit.text.tokenizer import Arrays, Tokenizer, units
from toolkit.text.words import nfc

from .settings import GeneratingSettings, GeneratingState

if TYPE_CHECKING:
    from toolkit.nn import Encoder, Head

# Each required phrase adds a bank of hypotheses to the beam, up to this many in all.
_WIDEST_BANKS = 24


@dataclass
class Output:
    """One generated text. `score` is from 0 to 1."""

    text: str
    score: float
    pieces: list[int] = field(default_factory=list)
    traces: dict[str, np.ndarray] = field(default_factory=dict)


def plain_units(text: str) -> list[str]:
    """A text as a generator reads and writes it: in NFC, with single spaces and single line breaks."""
    return units("\n ".join(filter(None, (" ".join(line.split()) for line in nfc(text).split("\n")))))


@lru_cache(maxsize=4)
def utf8_constraint(tokenizer: Tokenizer) -> Utf8Constraint:
    return Utf8Constraint(tokenizer.piece_bytes)


Settings = TypeVar("Settings", bound=GeneratingSettings)
State = TypeVar("State", bound=GeneratingState)


class GeneratingTask(Task[Settings, State]):
    prediction_group = "search"

    def __init__(self, settings: Mapping[str, Any] | None = None, state: Mapping[str, Any] | None = None) -> None:
        super().__init__(settings, state)
        if state is None:
            self.state.writable = ""

    def head(self, backbone: "Encoder") -> "Head":
        from .head import GeneratorHead

        return GeneratorHead(backbone, self.settings.decoder, self.writable(backbone.tokenizer))

    def writable(self, tokenizer: Tokenizer) -> np.ndarray:
        """Whether training has seen each piece in a target. A search is spared the cost of the others."""
        if not self.state.writable:
            return np.ones(tokenizer.size, bool)
        return np.unpackbits(np.frombuffer(bytes.fromhex(self.state.writable), np.uint8), count=tokenizer.size) > 0

    def note_writable(self, records: Iterable[Record], tokenizer: Tokenizer) -> None:
        is_new = self.state.writable == ""
        writable = np.arange(tokenizer.size) < len(SPECIALS) if is_new else self.writable(tokenizer)
        words = {word for record in records for text in self.schema.written(record) for word in plain_units(text)}
        writable[tokenizer.encode_units(list(words))] = True
        self.state.writable = np.packbits(writable).tobytes().hex()

    def targets(self, outputs: Sequence[Sequence[list[str]]], tokenizer: Tokenizer) -> np.ndarray:
        """(B, K, U), from each input's texts as units."""
        most = max(map(len, outputs))
        rows = [[*tokenizer.encode_units(text), END] if text else [] for own in outputs for text in _filled(own, most)]
        return pad(rows, rounded=True).reshape(len(outputs), most, -1)

    def search_rows(self) -> int:
        """Inputs in a batch of the search."""
        search = self.settings.search
        return max(1, 512 // max(search.beam, search.n_best, 2))

    def generate(
        self,
        inputs: Arrays,
        limits: np.ndarray,
        predictor: Predictor,
        copies: CopyConstraint | None = None,
        phrases: PhraseConstraint | None = None,
    ) -> list[list[Output]]:
        """Up to `n_best` different texts for each input or, with phrases, all that were found.

        `limits` is the most pieces that each should need.
        """
        search: SearchSettings = self.settings.search
        runner = predictor.runner
        utf8 = utf8_constraint(predictor.tokenizer)
        limits = np.maximum(limits, 8 * search.min_length + 8)
        traced = ("attention", "copying") if predictor.explain else ()
        if phrases:
            width = max(search.beam, search.n_best, min(3 * (phrases.count + 1), _WIDEST_BANKS))
            search = replace(search, n_best=width)
        if hasattr(runner, "search") and not phrases and not traced:
            found = runner.search(inputs, limits, utf8, search, copies)
        else:
            found = beam_search(runner, runner.run("encode", inputs), limits, utf8, search, traced, copies, phrases)
        if search.consensus:
            found = [_by_consensus(hypotheses, predictor.tokenizer) for hypotheses in found]
        return [_distinct(hypotheses, predictor.tokenizer, search) for hypotheses in found]


def _filled(texts: Sequence[list[str]], size: int) -> list[list[str]]:
    return [*texts, *[[]] * (size - len(texts))]


def _by_consensus(hypotheses: list[Hypothesis], tokenizer: Tokenizer) -> list[Hypothesis]:
    """Those that tie keep the order of the search."""
    agreed = agreements([tokenizer.decode(hypothesis.pieces) for hypothesis in hypotheses])
    return [hypotheses[index] for index in np.argsort(np.negative(agreed), kind="stable")]


def _distinct(hypotheses: list[Hypothesis], tokenizer: Tokenizer, search: SearchSettings) -> list[Output]:
    if not hypotheses:
        return [Output("", 0.0)]
    # Whatever the length penalty, the best text's score is then the geometric mean of its pieces' probabilities.
    scale = (len(hypotheses[0].pieces) + 1) ** (search.length_penalty - 1)
    outputs: dict[str, Output] = {}
    for pieces, score, traces in hypotheses:
        text = tokenizer.decode(pieces).strip().replace("\n ", "\n")
        outputs.setdefault(text, Output(text, exp(min(score * scale, 0)), pieces, traces))
        if len(outputs) == search.n_best:
            break
    return list(outputs.values())


def with_alternatives(ranked: list[Record], n_best: int) -> Record:
    return ranked[0] | ({"alternatives": ranked[1:]} if n_best > 1 else {})
