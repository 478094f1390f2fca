"""What every task that writes text has in common."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise
from math import exp
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from toolkit.config.defaults import Validation, Workload, situational_defaults
from toolkit.config.settings import merge
from toolkit.decoding.beam import Hypothesis, agreements, beam_search
from toolkit.decoding.copying import CopyConstraint
from toolkit.decoding.hypotheses import SearchSettings
from toolkit.decoding.phrases import PhraseConstraint
from toolkit.decoding.predictor import Backend, Predictor
from toolkit.decoding.utf8 import Utf8Constraint
from toolkit.io.rows import Record
from toolkit.task import Task
from toolkit.text.lexicon import END, SPECIALS, START
from toolkit.text.padding import pad
from toolkit.text.tokenizer import Arrays, Tokenizer, units
from toolkit.text.words import nfc

from .settings import GeneratingSettings, GeneratingState

if TYPE_CHECKING:
    from toolkit.nn import Encoder, Head

# Each required phrase adds a bank of hypotheses to the beam, up to this many in all.
_WIDEST_BANKS = 24


Settings = TypeVar("Settings", bound=GeneratingSettings)
State = TypeVar("State", bound=GeneratingState)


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


class GeneratorBackend(Backend):
    def search(
        self,
        inputs: Arrays,
        limits: np.ndarray,
        utf8: Utf8Constraint,
        settings: SearchSettings,
        copies: CopyConstraint | None,
    ) -> list[list[Hypothesis]]:
        """The beam search without phrases and traces, which is the usual one."""
        return beam_search(self, self.run("encode", inputs), limits, utf8, settings, (), copies, None)


class GeneratingTask(Task[Settings, State]):
    backend_type = GeneratorBackend
    validation = Validation(records=500, cost=2.0, options={"beam": 1, "n_best": 1})
    prediction_group = "search"

    def __init__(self, settings: Mapping[str, Any] | None = None, state: Mapping[str, Any] | None = None) -> None:
        super().__init__(settings, state)
        if state is None:
            self.state.shortlist = ""

    def defaults(self, workload: Workload) -> dict[str, Any]:
        """What all generators share. A task puts these over its own."""
        frozen = {"decoder": {"share_embeddings": False}} if workload.is_frozen else {}
        shared = {"decoder": {"own_layer": True}} if workload.is_shared and self.schema.reads_text else {}
        return merge(situational_defaults(workload), frozen, shared)

    def hypotheses(self, options: Mapping[str, Any]) -> int:
        search = self.settings.search
        return int(max(options.get("beam", search.beam), options.get("n_best", search.n_best)))

    def head(self, backbone: "Encoder") -> "Head":
        from .head import GeneratorHead

        return GeneratorHead(backbone, self.settings.decoder, self.shortlist(backbone.tokenizer))

    def shortlist(self, tokenizer: Tokenizer) -> np.ndarray:
        """Whether training has seen each piece in a target. A search is spared the cost of the others."""
        if not self.state.shortlist:
            return np.ones(tokenizer.size, bool)
        return np.unpackbits(np.frombuffer(bytes.fromhex(self.state.shortlist), np.uint8), count=tokenizer.size) > 0

    def note_shortlist(self, records: Iterable[Record], tokenizer: Tokenizer) -> None:
        is_new = self.state.shortlist == ""
        shortlist = np.arange(tokenizer.size) < len(SPECIALS) if is_new else self.shortlist(tokenizer)
        words = {word for record in records for text in self.schema.written(record) for word in plain_units(text)}
        shortlist[tokenizer.encode_units(list(words))] = True
        self.state.shortlist = np.packbits(shortlist).tobytes().hex()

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
        predictor: Predictor[GeneratorBackend],
        copies: CopyConstraint | None = None,
        phrases: PhraseConstraint | None = None,
    ) -> list[list[Output]]:
        """Up to `n_best` different texts for each input or, with phrases, all that were found.

        `limits` is the most pieces that each should need.
        """
        search: SearchSettings = self.settings.search
        backend = predictor.backend
        utf8 = utf8_constraint(predictor.tokenizer)
        limits = np.maximum(limits, 8 * search.min_length + 8)
        traced = ("attention", "copying") if predictor.explain else ()
        if phrases:
            width = max(search.beam, search.n_best, min(3 * (phrases.count + 1), _WIDEST_BANKS))
            search = replace(search, n_best=width)
        if phrases or traced:
            found = beam_search(backend, backend.run("encode", inputs), limits, utf8, search, traced, copies, phrases)
        else:
            found = backend.search(inputs, limits, utf8, search, copies)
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


def _words(pieces: list[int], tokenizer: Tokenizer) -> tuple[list[str], list[int]]:
    """The words, and the first piece of each."""
    utf8 = utf8_constraint(tokenizer)
    previous = np.array([START, *pieces[:-1]])
    begins = utf8.begins_word(np.array(pieces), previous, utf8.blank[previous])
    firsts = [0, *(np.flatnonzero(begins[1:]) + 1).tolist()]
    return [tokenizer.decode(pieces[a:b]).strip() for a, b in pairwise([*firsts, len(pieces)])], firsts


def piece_attention(output: Output) -> np.ndarray:
    """(U, T): where each piece looked, by the decoder's attention if it was written and the pointer's if copied."""
    weights = output.traces["attention"]
    if "copying" not in output.traces:
        return weights
    copying = output.traces["copying"]
    return np.asarray(weights * (1 - copying.sum(1, keepdims=True)) + copying)


def word_attention(output: Output, source: list[int] | None, tokenizer: Tokenizer) -> Record:
    """`weights` has a row for each written word, over the source's words or, without a source, over the regions."""
    if not output.pieces or output.traces["attention"].shape[1] == 1:
        return {}
    weights = piece_attention(output)
    copied = np.zeros(len(output.pieces))
    if source is not None and "copying" in output.traces:
        copying = output.traces["copying"]
        copied = (copying[:, : len(source)] * (np.array(output.pieces)[:, None] == source)).sum(1)
    target, firsts = _words(output.pieces, tokenizer)
    sizes = np.diff([*firsts, len(output.pieces)])
    # By bytes, so that a copied full stop doesn't make its word a copy.
    lengths = np.array([len(tokenizer.piece_bytes[piece]) for piece in output.pieces])
    is_copy = np.add.reduceat(copied * lengths, firsts) > 0.45 * np.add.reduceat(lengths, firsts)
    found = {"target": target, "copied": is_copy.tolist()}
    weights = np.add.reduceat(weights, firsts) / sizes[:, None]
    if source is not None:
        found["source"], firsts = _words(source, tokenizer)
        weights = np.add.reduceat(weights[:, : len(source)], firsts, 1)
    return found | {"weights": weights.round(3).tolist()}
