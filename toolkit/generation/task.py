"""What every task that writes text has in common."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import exp
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from toolkit.data.batching import pad
from toolkit.data.lexicon import END
from toolkit.data.rows import Record
from toolkit.data.tokenizer import SPECIALS, Arrays, Tokenizer, units
from toolkit.data.words import nfc
from toolkit.decoding.beam import Hypothesis, beam_search
from toolkit.decoding.spelling import Spelling
from toolkit.generation.settings import DecoderSettings, SearchSettings
from toolkit.task import Predictor, Task

if TYPE_CHECKING:
    from toolkit.nn import Backbone, Head


@dataclass
class Output:
    """One generated text. `score` is from 0 to 1."""

    text: str
    score: float
    pieces: list[int] = field(default_factory=list)
    traces: dict[str, np.ndarray] = field(default_factory=dict)
    #: The words that `pieces` spell and `text` has in mended form.
    copies: dict[str, str] = field(default_factory=dict)


def plain_units(text: str) -> list[str]:
    """A text as a generator reads and writes it: in NFC, with single spaces and single line breaks."""
    return units("\n ".join(filter(None, (" ".join(line.split()) for line in nfc(text).split("\n")))))


@lru_cache(maxsize=4)
def spelling_of(tokenizer: Tokenizer) -> Spelling:
    return Spelling(tokenizer.piece_bytes)


class GeneratingTask(Task):
    groups: ClassVar[Mapping[str, type]] = {"decoder": DecoderSettings, "search": SearchSettings}
    prediction_group = "search"
    validation_records = 500
    validation_cost = 2.0
    likes_vectors = False
    one_right_answer = False

    def __init__(self, settings: Mapping[str, Any] | None = None, state: Mapping[str, Any] | None = None) -> None:
        super().__init__(settings, state)
        if state is not None:  # a stored model without the list writes any piece, and goes on to after --init
            self.state.setdefault("writable", None)

    def head(self, backbone: "Backbone") -> "Head":
        from toolkit.generation.head import GeneratorHead

        return GeneratorHead(backbone, self.settings["decoder"], self.writable(backbone.tokenizer))

    def writable(self, tokenizer: Tokenizer) -> np.ndarray:
        """Whether training has seen each piece in a target. A search is spared the cost of the others."""
        if self.state.get("writable") is None:
            return np.ones(tokenizer.size, bool)
        return np.unpackbits(np.frombuffer(bytes.fromhex(self.state["writable"]), np.uint8), count=tokenizer.size) > 0

    def note_writable(self, records: Iterable[Record], tokenizer: Tokenizer) -> None:
        writable = self.writable(tokenizer) if "writable" in self.state else np.arange(tokenizer.size) < len(SPECIALS)
        words = {word for record in records for text in self.written(record) for word in plain_units(text)}
        writable[tokenizer.encode_units(list(words))] = True
        self.state["writable"] = np.packbits(writable).tobytes().hex()

    def on_frozen_backbone(self) -> dict[str, object]:
        return {"decoder": {"share_embeddings": False}}

    def for_validation(self) -> Task:
        greedy = copy(self)
        greedy.settings = self.settings | {"search": replace(self.settings["search"], beam=1, n_best=1)}
        return greedy

    def targets(self, outputs: Sequence[Sequence[list[str]]], tokenizer: Tokenizer) -> np.ndarray:
        """(B, K, U), from each input's texts as units."""
        most = max(map(len, outputs))
        rows = [[*tokenizer.encode_units(text), END] if text else [] for own in outputs for text in _filled(own, most)]
        return pad(rows, rounded=True).reshape(len(outputs), most, -1)

    def search_rows(self) -> int:
        """Inputs in a batch of the search."""
        search = self.settings["search"]
        return max(1, 512 // max(search.beam, search.n_best, 2))

    def generate(self, inputs: Arrays, limits: np.ndarray, predictor: Predictor) -> list[list[Output]]:
        """Up to `n_best` different texts for each input. `limits` is the most pieces that each should need."""
        search: SearchSettings = self.settings["search"]
        limits = np.maximum(limits, 8 * search.min_length + 8)
        encoded, traced = predictor.runner.run("encode", inputs), ("attention", "copying") * predictor.explain
        found = beam_search(predictor.runner, encoded, limits, spelling_of(predictor.tokenizer), search, traced)
        return [_distinct(hypotheses, predictor.tokenizer, search) for hypotheses in found]


def _filled(texts: Sequence[list[str]], size: int) -> list[list[str]]:
    return [*texts, *[[]] * (size - len(texts))]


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
