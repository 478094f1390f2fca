"""Keeps a pointer's copies whole: a copy that has begun a name or a number may only go on with it.

A new name comes in many pieces, and a small decoder often stops short (`Timbu`) or loses its place (`Siddharthart`).
The model may still leave the source's spelling by writing a piece that it is sure of (`Austral` + `ien`), and
give a number its own language's separators in the same way (`12,500` as `12.500`, `12 500` or `12500`).
"""

import numpy as np

from toolkit.decoding.hypotheses import Candidates
from toolkit.decoding.utf8 import Utf8Constraint

#: The probability that a written piece needs to change a word that is being copied.
SURE = 0.3
_LEAST_TOTAL = 1e-4


class CopyConstraint:
    """The state of one search over a batch.

    source: (S, T), the pieces. remaining: (S, T), the pieces left of a name or a number, counting this one, and 0
    elsewhere.
    """

    def __init__(self, source: np.ndarray, remaining: np.ndarray, utf8: Utf8Constraint) -> None:
        self.source = source
        self.remaining = remaining
        self.continues = utf8.continues
        self.numeric = utf8.numeric
        #: (S, K, T): the places where a hypothesis's last pieces spell a name from its start up to here.
        self._matched = np.zeros((len(source), 1, source.shape[1]), bool)
        #: (S, K): whether any of those pieces was copied rather than written.
        self._bound = np.zeros((len(source), 1), bool)

    def restrict(self, candidates: Candidates, copying: np.ndarray) -> Candidates:
        """The candidates that a copy allows. `copying` (S, K, T) is the pointer's share."""
        self._copying = copying
        self._scores = candidates.scores
        if not self._bound.any():
            return candidates

        # N hypotheses are in the middle of a copy, or at its end.
        at = np.nonzero(self._bound)
        source = self.source[at[0]]  # (N, T)
        remaining = self.remaining[at[0]]
        matched = self._matched[at]
        pointer = copying[at]
        is_whole = (matched & (remaining == 1)).any(1)  # (N,)
        next_places = _one_on(matched & (remaining > 1))
        pieces = candidates.pieces[at]  # (N, C)
        probabilities = np.exp(candidates.scores[at].astype(np.float64))

        # Where no candidate goes on with the name, the last one makes room for the piece that does.
        holds = (pieces[..., None] == source[:, None]) & (probabilities[..., None] > 0)  # (N, C, T)
        goes_on = (holds & next_places[:, None]).any(2)
        lost = np.flatnonzero(~is_whole & ~goes_on.any(1))
        place = np.where(next_places[lost], pointer[lost], -1).argmax(1)
        last = (probabilities[lost] > 0).sum(1) - 1
        pieces[lost, last] = source[lost, place]
        probabilities[lost, last] = pointer[lost, place] + 1e-30
        goes_on[lost, last] = True

        # The word may end only once it is whole, and change only by a piece that the model is sure of.
        written = probabilities - (holds * pointer[:, None]).sum(2)
        allowed = goes_on | np.where(self.continues[pieces], written >= SURE, is_whole[:, None])
        # Inside a number, only digits can do that. Where a separator comes next, any likely way to go on is open.
        next_in_number = next_places & self.numeric[source]  # (N, T)
        in_number = next_in_number.any(1) & ~is_whole
        at_separator = (next_in_number & ~self.continues[source]).any(1)
        allowed &= goes_on | self.numeric[pieces] | ~in_number[:, None]
        allowed |= at_separator[:, None] & self.numeric[pieces] & (probabilities >= SURE)
        # A hypothesis that loses its first choice is renormalized, or the search would rather drop the name.
        not_barred = np.maximum(1 - (probabilities * ~allowed).sum(1), _LEAST_TOTAL)
        total = np.where(is_whole, not_barred, (probabilities * allowed).sum(1))
        total[allowed[:, 0]] = 1

        restricted = Candidates(*(array.copy() for array in candidates))
        restricted.pieces[at] = pieces
        with np.errstate(divide="ignore"):
            restricted.scores[at] = np.log(probabilities * allowed / total[:, None])
        restricted.ending[at] = np.where(is_whole, candidates.ending[at] - np.log(total), -np.inf)
        return restricted

    def applies(self) -> np.ndarray:
        """(S,): whether an input has a name or a number."""
        return np.asarray(self.remaining.any(1))

    def advance(self, rows: np.ndarray, parents: np.ndarray, columns: np.ndarray, pieces: np.ndarray) -> None:
        """The next beam: `parents` (S, K) of `rows` (S, 1) write `pieces`, their candidates number `columns`."""
        self.source = self.source[rows[:, 0]]
        self.remaining = self.remaining[rows[:, 0]]
        holds = self.source[:, None] == pieces[..., None]  # (S, K, T)
        inside = self.remaining > 1
        starts = (self.remaining > 0) & ~_one_on(inside)
        went_on = holds & _one_on(self._matched[rows, parents] & inside[:, None])
        self._matched = went_on | (holds & starts[:, None])

        # A column past the model's own candidates belongs to a required phrase, which is never a copy.
        is_own = columns < self._scores.shape[2]
        probability = np.exp(self._scores[rows, parents, columns * is_own])
        was_copied = is_own & ((self._copying[rows, parents] * holds).sum(2) > probability / 2)
        still_bound = self._bound[rows, parents] & went_on.any(2)
        self._bound = self._matched.any(2) & (was_copied | still_bound)


def _one_on(places: np.ndarray) -> np.ndarray:
    """Each marked place's successor."""
    moved = np.zeros_like(places)
    moved[..., 1:] = places[..., :-1]
    return moved
