"""A beam search's settings, its live hypotheses, and the rules on their text: UTF-8, length and repetition."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from toolkit.config.settings import setting
from toolkit.decoding.repetition import Bounds, grown_echoes, loops
from toolkit.decoding.utf8 import BROKEN, Utf8Constraint
from toolkit.errors import UserError
from toolkit.text.lexicon import JOIN, START

_PRIME = np.uint64(1_099_511_628_211)


@dataclass(frozen=True)
class SearchSettings:
    """How generated text is searched for."""

    beam: int = setting(5, "hypotheses kept at each step; 1 is greedy", is_usual=True, ge=1, le=1000)
    n_best: int = setting(1, "outputs to give; all but the best go under `alternatives`", is_usual=True, ge=1, le=1000)
    min_length: int = setting(1, "fewest words", ge=0, le=2000)
    max_length: int | None = setting(None, "most words", is_usual=True, ge=1, le=5000)
    length_penalty: float = setting(1.0, "log-probability is divided by length to this power", ge=0, le=5)
    coverage: float = setting(
        0.0, "what an output loses, for each piece, if it passes over all its source", ge=0, le=20
    )
    no_repeat_ngram: int = setting(0, "never repeat a run of this many words; 0 for no rule", ge=0, le=50)
    prune: float = setting(0.0, "drop hypotheses this far below the best in log-probability; 0 for none", ge=0, le=100)
    whole_copies: bool = setting(True, "a copy that has begun a new name or a number must finish it")
    consensus: bool = setting(False, "of the beam's outputs, give the one that shares most words with the others")

    def __post_init__(self) -> None:
        if self.max_length is not None and self.min_length > self.max_length:
            raise UserError(f"--min-length {self.min_length} is above --max-length {self.max_length}. Lower it.")


class Candidates(NamedTuple):
    """What each hypothesis may do next. pieces and their log-probabilities: (S, K, C). END's: (S, K)."""

    pieces: np.ndarray
    scores: np.ndarray
    ending: np.ndarray


@dataclass
class Beams:
    """Every array begins with (S, K). An empty place has the score -inf."""

    scores: np.ndarray
    #: START, and the pieces so far.
    pieces: np.ndarray
    #: The state of the UTF-8 automaton.
    utf8: np.ndarray
    #: Whether the text is empty or ends in whitespace.
    in_gap: np.ndarray
    #: The number of words begun.
    words: np.ndarray
    #: Hashes of the last n − 1 words, and of every n-gram so far: n − 1 words and the first piece of the next.
    recent: np.ndarray
    ngrams: np.ndarray
    #: As in `repetition.py`, for each piece but START.
    echoes: np.ndarray

    @classmethod
    def start(cls, inputs: int, ngram: int) -> "Beams":
        """One empty hypothesis for each input."""
        shape = (inputs, 1)
        return cls(
            scores=np.zeros(shape),
            pieces=np.full((*shape, 1), START, np.int64),
            utf8=np.zeros(shape, np.int64),
            in_gap=np.ones(shape, bool),
            words=np.zeros(shape, np.int64),
            recent=np.zeros((*shape, max(ngram - 1, 0)), np.uint64),
            ngrams=np.zeros((*shape, 0), np.uint64),
            echoes=np.zeros((*shape, 0), np.int64),
        )

    def take(self, *index: np.ndarray) -> "Beams":
        return Beams(*(getattr(self, field.name)[index] for field in fields(self)))

    def _ngram_of(self, pieces: np.ndarray) -> np.ndarray:
        """(S, K, C): the n-gram that each candidate would begin the last word of."""
        powers = np.arange(3, 3 + 7 * self.recent.shape[2], 7, dtype=np.uint64)
        context = (self.recent * _PRIME**powers).sum(2, np.uint64)
        return np.asarray(context[..., None] + pieces.astype(np.uint64))

    def permitted(
        self, candidates: Candidates, utf8: Utf8Constraint, settings: SearchSettings, bounds: Bounds | None
    ) -> Candidates:
        """With -inf for what the rules forbid."""
        pieces, scores, ending = candidates
        allowed = utf8.after[self.utf8[..., None], pieces] != BROKEN
        begins = utf8.begins_word(pieces, self.pieces[..., -1:], self.in_gap[..., None])
        if settings.max_length:
            # Where the model wants one word too many, the text ends there, rather than in its third choice.
            too_many = allowed & (begins | utf8.blank[pieces]) & (self.words[..., None] >= settings.max_length)
            ending = np.maximum(ending, np.where(too_many, scores, -np.inf).max(2))
            allowed &= ~too_many
        if settings.no_repeat_ngram:
            # N-gram blocking (Paulus et al. 2018).
            repeats = (self._ngram_of(pieces)[..., None] == self.ngrams[:, :, None]).any(3)
            allowed &= ~(begins & repeats)
        if bounds:
            are_digits = utf8.numeric[pieces] & utf8.continues[pieces]  # "a million" has many zeros
            allowed &= are_digits | ~loops(
                self.pieces[..., 1:], self.echoes, pieces, begins, utf8.spaced[pieces], bounds
            )
        can_end = (self.utf8 == 0) & (self.words >= settings.min_length)
        return Candidates(pieces, np.where(allowed, scores, -np.inf), np.where(can_end, ending, -np.inf))

    def write(self, pieces: np.ndarray, utf8: Utf8Constraint, ngram: int) -> None:
        """Add one piece, (S, K), to each hypothesis."""
        begins = utf8.begins_word(pieces, self.pieces[..., -1], self.in_gap)
        if ngram:
            begun = np.where(begins, self._ngram_of(pieces[..., None])[..., 0], 0)
            self.ngrams = np.concatenate([self.ngrams, begun[..., None]], 2)
        if ngram > 1:
            # A new word pushes the oldest hash out, and every piece goes into the newest.
            shifted = np.concatenate([self.recent[..., 1:], np.zeros_like(self.recent[..., :1])], 2)
            self.recent = np.where(begins[..., None], shifted, self.recent)
            longer = self.recent[..., -1] * _PRIME + pieces.astype(np.uint64)
            self.recent[..., -1] = np.where(utf8.blank[pieces], self.recent[..., -1], longer)
        self.echoes = grown_echoes(self.echoes, self.pieces[..., 1:], pieces)
        self.words = self.words + begins
        self.utf8 = utf8.after[self.utf8, pieces]
        self.in_gap = utf8.blank[pieces] | (self.in_gap & (pieces == JOIN))
        self.pieces = np.concatenate([self.pieces, pieces[..., None]], 2)
