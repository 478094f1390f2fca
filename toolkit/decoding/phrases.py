"""Lexically constrained search: each input's output must hold some phrases.

Dynamic beam allocation (Post and Vilar 2018, Hu et al. 2019). Hypotheses fall into banks by the number of phrases that
they hold, and the banks take turns at filling the beam. R is the number of phrases, the same for every input.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from toolkit.decoding.hypotheses import Candidates
from toolkit.text.padding import pad

# The log-probability of beginning a phrase whose first piece isn't among the model's candidates.
_UNLIKELY = -12.0
_NONE = -1


class Phrase(NamedTuple):
    """The `ordered` phrases of an input must come in the order given."""

    pieces: list[int]
    ordered: bool = False


class PhraseConstraint:
    """The state of one search over a batch. A phrase that is begun is finished, at no cost, and ends its word.

    `continues` says of each piece of the vocabulary whether it goes on with the word before it. `source` (S, T) holds
    the pieces that a pointer can copy. Where those spell a phrase, they are copied as that phrase and never again.
    """

    def __init__(self, phrases: Sequence[Sequence[Phrase]], continues: np.ndarray, source: np.ndarray) -> None:
        inputs = len(phrases)
        self.count = len(phrases[0])
        self._continues = continues
        # Each phrase ends in at least one 0.
        padded = pad([[*phrase.pieces, 0] for own in phrases for phrase in own])
        self._pieces = padded.reshape(inputs, self.count, -1)  # (S, R, L)
        self._ordered = np.array([[phrase.ordered for phrase in own] for own in phrases])  # (S, R)
        #: (S, T): the source's pieces where they spell a phrase, and 0 elsewhere.
        self._reserved = np.stack(
            [row * _spells_phrase(row.tolist(), own) for row, own in zip(source, phrases, strict=True)]
        )
        #: (S, K, R): the phrases that a hypothesis has begun.
        self._begun = np.zeros((inputs, 1, self.count), bool)
        #: (S, K): the phrase that its last piece belongs to, and how many pieces of it are written.
        self._current = np.full((inputs, 1), _NONE)
        self._written = np.zeros((inputs, 1), np.int64)

    def restrict(self, candidates: Candidates, copying: np.ndarray | None) -> Candidates:
        """The model's candidates, and then one for each phrase: its next piece. `copying` is the pointer's share."""
        pieces, scores, ending = candidates
        self._own_columns = pieces.shape[2]
        rows = np.arange(len(pieces))[:, None]
        following = self._pieces[rows, self._current, self._written]  # (S, K)
        in_phrase = (self._current != _NONE) & (following > 0)
        just_ended = (self._current != _NONE) & ~in_phrase

        # A phrase may begin if it hasn't yet, and if no ordered one is waiting before it.
        first = np.broadcast_to(self._pieces[:, None, :, 0], self._begun.shape)  # (S, K, R)
        is_first = pieces[:, :, None] == first[..., None]  # (S, K, R, C)
        beginning = np.where(is_first, scores[:, :, None], _UNLIKELY).max(3)
        waiting = self._ordered[:, None] & ~self._begun
        may_begin = ~self._begun & ~(waiting & (waiting.cumsum(2) > 1))
        beginning = np.where(may_begin, beginning, -np.inf)

        # In a phrase, there is no choice.
        going_on = np.where(np.arange(self.count) == self._current[..., None], 0.0, -np.inf)
        barred = in_phrase[..., None] | (just_ended[..., None] & self._continues[pieces])
        if copying is not None:
            holds = pieces[..., None] == self._reserved[:, None, None]  # (S, K, C, T)
            barred |= (holds @ copying[..., None])[..., 0] > np.exp(scores) / 2
        phrase_pieces = np.where(in_phrase[..., None], following[..., None], first)
        phrase_scores = np.where(in_phrase[..., None], going_on, beginning)
        return Candidates(
            np.concatenate([pieces, phrase_pieces], 2),
            np.concatenate([np.where(barred, -np.inf, scores), phrase_scores], 2),
            np.where(self._begun.all(2) & ~in_phrase, ending, -np.inf),
        )

    def _banks(self) -> np.ndarray:
        """(S, K + K × C): each move's bank, which counts a whole phrase as two and an unfinished one as one."""
        inputs = len(self._begun)
        held = 2 * self._begun.sum(2)  # (S, K)
        # What a phrase's candidate would make of it.
        lengths = (self._pieces > 0).sum(2)[:, None]  # (S, 1, R)
        written = np.where(self._begun, self._written[..., None], 0) + 1  # (S, K, R)
        gained = np.pad(2 * ~self._begun - (written < lengths), ((0, 0), (0, 0), (self._own_columns, 0)))
        return np.concatenate([held, (held[..., None] + gained).reshape(inputs, -1)], 1)

    def rank(self, moves: np.ndarray) -> np.ndarray:
        """The order of the moves (S, K + K × C): each bank's best, fullest bank first, then each one's second."""
        banks = self._banks()

        # Sorted by bank and then by score, a move's turn is its distance from the first of its bank.
        order = np.lexsort((-moves, -banks))
        banks = np.take_along_axis(banks, order, 1)
        places = np.arange(moves.shape[1])
        opens_bank = np.diff(banks, prepend=-2) != 0
        turns = places - np.maximum.accumulate(places * opens_bank, 1)
        turns[np.take_along_axis(moves, order, 1) == -np.inf] = len(places)
        return np.take_along_axis(order, np.argsort(turns, 1, kind="stable"), 1)

    def advance(self, rows: np.ndarray, parents: np.ndarray, columns: np.ndarray, pieces: np.ndarray) -> None:
        """The next beam: `parents` (S, K) of `rows` (S, 1) write `pieces`, their candidates number `columns`."""
        self._pieces = self._pieces[rows[:, 0]]
        self._ordered = self._ordered[rows[:, 0]]
        self._reserved = self._reserved[rows[:, 0]]
        current = np.maximum(columns - self._own_columns, _NONE)
        went_on = current == self._current[rows, parents]
        written = np.where(went_on, self._written[rows, parents], 0) + (current != _NONE)
        # An empty place of the beam holds any move, so it could count past the end.
        self._written = np.minimum(written, self._pieces.shape[2] - 1)
        self._current = current
        self._begun = self._begun[rows, parents] | (np.arange(self.count) == current[..., None])


def _spells_phrase(source: list[int], phrases: Sequence[Phrase]) -> np.ndarray:
    inside = np.zeros(len(source), bool)
    for pieces, _ in phrases:
        for start in range(len(source)):
            if source[start : start + len(pieces)] == pieces:
                inside[start : start + len(pieces)] = True
    return inside
