"""What every task that writes text has in common."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise
from math import exp
from random import Random
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from toolkit.config.defaults import Validation, Workload, situational_defaults
from toolkit.config.settings import merge
from toolkit.decoding.beam import Hypothesis, agreements, beam_search
from toolkit.decoding.copying import CopyConstraint
from toolkit.decoding.hypotheses import SearchSettings
from toolkit.decoding.phrases import PhraseConstraint
from toolkit.decoding.predictor import Backend, Predictor
from toolkit.decoding.repetition import Bounds
from toolkit.decoding.utf8 import Utf8Constraint
from toolkit.io.rows import Record
from toolkit.task import Task
from toolkit.text.lexicon import END, SPECIALS, START
from toolkit.text.padding import pad
from toolkit.text.tokenizer import Arrays, Tokenizer, units
from toolkit.text.words import gaps_and_words, nfc

from .quality import PRIOR, Evidence, estimated, evidence_of, fit_weights
from .settings import GeneratingSettings, GeneratingState

if TYPE_CHECKING:
    from toolkit.nn import Encoder, Head

# Each required phrase adds a bank of hypotheses to the beam, up to this many in all.
_WIDEST_BANKS = 24
# The score is fitted on as many validation records as make so many hypotheses, and on as many spoiled ones.
_CALIBRATED_HYPOTHESES = 5000
# An output is unlike those of training if it scores below nearly all of the validation split.
_UNUSUAL_SHARE = 0.03


Settings = TypeVar("Settings", bound=GeneratingSettings)
State = TypeVar("State", bound=GeneratingState)


@dataclass
class Output:
    """One generated text. `score` is from 0 to 1, and `evidence` is what it was estimated from."""

    text: str
    score: float
    pieces: list[int] = field(default_factory=list)
    traces: dict[str, np.ndarray] = field(default_factory=dict)
    evidence: Evidence | None = None


class Written(NamedTuple):
    """A prediction, and the outputs that its best text is made of."""

    prediction: Record
    outputs: list[Output]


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
        bounds: Bounds,
    ) -> list[list[Hypothesis]]:
        """The beam search without phrases and traces, which is the usual one."""
        return beam_search(self, self.run("encode", inputs), limits, utf8, settings, (), copies, None, bounds)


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
        # A shipped backbone is known to help a generator only with few records.
        is_helped = self.schema.reads_text and workload.records <= 500 and not workload.is_sample
        return merge(situational_defaults(workload), frozen, shared, {"init": "auto" if is_helped else "none"})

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
        sources: list[list[str]],
        limits: np.ndarray,
        predictor: Predictor[GeneratorBackend],
        copies: CopyConstraint | None = None,
        phrases: PhraseConstraint | None = None,
    ) -> list[list[Output]]:
        """Up to `n_best` different texts for each input or, with phrases, all that were found.

        `sources` are the inputs' units, and an image has none. `limits` is the most pieces that each should need.
        """
        search: SearchSettings = self.settings.search
        backend = predictor.backend
        tokenizer = predictor.tokenizer
        utf8 = utf8_constraint(tokenizer)
        limits = np.maximum(limits, 8 * search.min_length + 8 * (search.min_length > 1))
        bounds = Bounds.of(list(map(tokenizer.encode_units, sources)))
        traced = ("attention", "copying") if predictor.explain else ()
        if phrases:
            width = max(search.beam, search.n_best, min(3 * (phrases.count + 1), _WIDEST_BANKS))
            search = replace(search, n_best=width)
        if phrases or traced:
            encoded = backend.run("encode", inputs)
            found = beam_search(backend, encoded, limits, utf8, search, traced, copies, phrases, bounds)
        else:
            found = backend.search(inputs, limits, utf8, search, copies, bounds)
        if search.consensus:
            found = [_by_consensus(hypotheses, tokenizer) for hypotheses in found]
        return [self._distinct(*pair, tokenizer, search) for pair in zip(found, sources, strict=True)]

    def _distinct(
        self, hypotheses: list[Hypothesis], source: list[str], tokenizer: Tokenizer, search: SearchSettings
    ) -> list[Output]:
        outputs: dict[str, Output] = {}
        ceiling = 1.0
        for hypothesis in hypotheses:
            text = tokenizer.decode(hypothesis.pieces).strip().replace("\n ", "\n")
            output = outputs.setdefault(text, self._scored(text, hypothesis, source))
            if not search.consensus:  # so that scores fall in the order of the search
                output.score = ceiling = min(output.score, ceiling)
            if len(outputs) == search.n_best:
                break
        return list(outputs.values()) or [Output("", 0.0)]

    # The score.

    def _scored(self, text: str, hypothesis: Hypothesis, source: list[str]) -> Output:
        """Until a score is fitted, it is the geometric mean of the pieces' probabilities."""
        pieces, log_probability, uncovered, traces = hypothesis
        if not self.state.quality:
            return Output(text, exp(min(log_probability, 0) / (len(pieces) + 1)), pieces, traces)
        words = gaps_and_words(text)[1::2]
        evidence = evidence_of(
            words, log_probability, len(pieces), uncovered, source, self.is_familiar, self.length_ratio
        )
        return Output(text, estimated(evidence, self.state.quality), pieces, traces, evidence)

    def is_familiar(self, word: str) -> bool:
        """Whether this word recurred in the training sources."""
        return True

    @property
    def length_ratio(self) -> float | None:
        """Bytes of output for each byte of source, where the one follows the other."""
        return None

    @abstractmethod
    def write(self, records: list[Record], predictor: Predictor[Any]) -> list[Written]: ...

    @abstractmethod
    def qualities(self, predicted: list[Record], gold: list[Record]) -> list[float]:
        """Each prediction's metric, from 0 to 1."""

    @abstractmethod
    def spoiled(self, records: list[Record], random: Random) -> Iterable[Record]:
        """The records with inputs that are damaged or unfamiliar, on which the model does badly."""

    def predict(self, records: list[Record], predictor: Predictor[Any]) -> list[Record]:
        return [written.prediction for written in self.write(records, predictor)]

    def calibrate(self, records: list[Record], predictor: Predictor[Any]) -> None:
        records = records[: max(_CALIBRATED_HYPOTHESES // self.hypotheses({}), 100)]
        gold = [*records, *self.spoiled(records, Random(0))]
        self.state.quality = list(PRIOR)
        found = self.write(gold, predictor)
        predicted = [written.prediction for written in found]
        others = records[:200][::-1]
        # Any text of the language has some of a reference's letters and words, so the score counts from there.
        chance = min(fmean(self.qualities(predicted[: len(others)], others)), 0.5)
        metrics = np.maximum((np.array(self.qualities(predicted, gold)) - chance) / (1 - chance), 0)
        known = [[output.evidence for output in written.outputs if output.evidence] for written in found]
        usable = np.flatnonzero(list(map(len, known)))
        if len(usable):
            evidence = np.array([np.mean(known[index], 0) for index in usable])
            self.state.quality = fit_weights(evidence, metrics[usable])
            usual = [estimated(Evidence(*row), self.state.quality) for row in evidence[usable < len(records)]]
            self.state.lowest_usual_score = round(float(np.quantile(usual or [0], _UNUSUAL_SHARE)), 4)

    def above(self, prediction: Record, min_score: float) -> Record:
        """Text is never left out. It is marked."""
        return prediction | {"doubtful": True} if prediction["score"] < min_score else prediction

    def is_unlike_training(self, output: Record) -> bool:
        return bool(output["score"] < self.state.lowest_usual_score)


def _filled(texts: Sequence[list[str]], size: int) -> list[list[str]]:
    return [*texts, *[[]] * (size - len(texts))]


def _by_consensus(hypotheses: list[Hypothesis], tokenizer: Tokenizer) -> list[Hypothesis]:
    """Those that tie keep the order of the search."""
    agreed = agreements([tokenizer.decode(hypothesis.pieces) for hypothesis in hypotheses])
    return [hypotheses[index] for index in np.argsort(np.negative(agreed), kind="stable")]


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
