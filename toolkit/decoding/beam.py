"""Batched beam search. A beam of 1 is greedy search. S is the number of inputs still being searched."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from toolkit.decoding.predictor import Runner
from toolkit.decoding.settings import SearchSettings
from toolkit.decoding.utf8 import BROKEN, Utf8Constraint
from toolkit.text.lexicon import JOIN, START

_SPARE_CANDIDATES = 6
_FULL_ENOUGH = 0.7
_PRIME = np.uint64(1_099_511_628_211)


class Hypothesis(NamedTuple):
    """`score` is the log-probability over the length penalty. `traces` has a row for each piece, if asked for."""

    pieces: list[int]
    score: float
    traces: dict[str, np.ndarray]


@dataclass
class _Beams:
    """The live hypotheses. Every array begins with (S, K)."""

    scores: np.ndarray
    pieces: np.ndarray
    utf8: np.ndarray
    in_gap: np.ndarray
    words: np.ndarray
    #: Hashes of the last n − 1 words, and of every n-gram so far: n − 1 words and the first piece of the next.
    recent: np.ndarray
    ngrams: np.ndarray

    def take(self, *index: np.ndarray) -> "_Beams":
        return _Beams(*(getattr(self, field.name)[index] for field in fields(self)))

    def ngram_of(self, pieces: np.ndarray) -> np.ndarray:
        """(S, K, C): the n-gram that each candidate would begin the last word of."""
        powers = np.arange(3, 3 + 7 * self.recent.shape[2], 7, dtype=np.uint64)
        context = (self.recent * _PRIME**powers).sum(2, np.uint64)
        return np.asarray(context[..., None] + pieces.astype(np.uint64))

    def write(self, pieces: np.ndarray, constraint: Utf8Constraint, ngram: int) -> None:
        begins = constraint.begins_word(pieces, self.pieces[..., -1], self.in_gap)
        if ngram:
            begun = np.where(begins, self.ngram_of(pieces[..., None])[..., 0], 0)
            self.ngrams = np.concatenate([self.ngrams, begun[..., None]], 2)
        if ngram > 1:
            shifted = np.concatenate([self.recent[..., 1:], np.zeros_like(self.recent[..., :1])], 2)
            self.recent = np.where(begins[..., None], shifted, self.recent)
            longer = self.recent[..., -1] * _PRIME + pieces.astype(np.uint64)
            self.recent[..., -1] = np.where(constraint.blank[pieces], self.recent[..., -1], longer)
        self.words, self.utf8 = self.words + begins, constraint.after[self.utf8, pieces]
        self.in_gap = constraint.blank[pieces] | (self.in_gap & (pieces == JOIN))
        self.pieces = np.concatenate([self.pieces, pieces[..., None]], 2)


def _permitted(
    beams: _Beams, pieces: np.ndarray, scores: np.ndarray, constraint: Utf8Constraint, settings: SearchSettings
) -> tuple[np.ndarray, np.ndarray]:
    """The candidates' scores (S, K, C) and END's (S, K), with -inf for what the rules forbid."""
    scores, ending = scores[..., :-1], scores[..., -1]
    allowed = constraint.after[beams.utf8[..., None], pieces] != BROKEN
    if settings.no_repeat_ngram or settings.max_length:
        begins = constraint.begins_word(pieces, beams.pieces[..., -1:], beams.in_gap[..., None])
        if settings.max_length:
            # Where the model wants one word too many, the text ends there, rather than in its third choice.
            too_many = allowed & (begins | constraint.blank[pieces]) & (beams.words[..., None] >= settings.max_length)
            ending = np.maximum(ending, np.where(too_many, scores, -np.inf).max(2))
            allowed &= ~too_many
        if settings.no_repeat_ngram:
            allowed &= ~(begins & (beams.ngram_of(pieces)[..., None] == beams.ngrams[:, :, None]).any(3))
    can_end = (beams.utf8 == 0) & (beams.words >= settings.min_length)
    return np.where(allowed, scores, -np.inf), np.where(can_end, ending, -np.inf)


def _step(runner: Runner, inputs: Mapping[str, Any], beams: _Beams, count: int) -> dict[str, Any]:
    """Where pruning has left many places empty, only the live hypotheses are run, each as an input of its own."""
    previous, live = beams.pieces[..., -1].copy(), beams.scores > -np.inf
    if live.mean() > _FULL_ENOUGH:
        return runner.run("step", {**inputs, "previous": previous, "count": np.array(count)})
    rows, columns = np.nonzero(live)
    alone = {name: value[rows] for name, value in inputs.items() if name != "state"}
    alone |= {"state": inputs["state"][rows, columns][:, None], "previous": previous[live][:, None]}
    places = np.maximum(live.cumsum() - 1, 0).reshape(live.shape)
    return {name: value[places, 0] for name, value in runner.run("step", alone | {"count": np.array(count)}).items()}


def _candidates(
    runner: Runner,
    inputs: Mapping[str, Any],
    beams: _Beams,
    constraint: Utf8Constraint,
    settings: SearchSettings,
    width: int,
) -> tuple[dict[str, Any], np.ndarray, np.ndarray, np.ndarray]:
    """One step's results, its candidate pieces and their scores, and END's score."""
    vocabulary = len(constraint.blank)
    usual, stuck = min(vocabulary, width + _SPARE_CANDIDATES), None
    for count in (usual, vocabulary):
        results = _step(runner, inputs, beams, count)
        pieces = runner.array(results["pieces"])
        scores, ending = _permitted(beams, pieces, runner.array(results["scores"]), constraint, settings)
        if stuck is not None:
            scores[~stuck, usual:] = -np.inf  # so that no result depends on what else is in the batch
        stuck = (np.maximum(scores.max(2), ending) == -np.inf) & (beams.scores > -np.inf)
        if not stuck.any():
            break
    return results, pieces, scores, ending


def beam_search(
    runner: Runner,
    encoded: Mapping[str, Any],
    limits: np.ndarray,
    constraint: Utf8Constraint,
    settings: SearchSettings,
    traced: tuple[str, ...] = (),
) -> list[list[Hypothesis]]:
    """Each input's finished hypotheses, best first. `limits` is the most pieces for each.

    `traced` names results of `step` to keep along each hypothesis, such as its attention.
    """
    width, inputs = max(settings.beam, settings.n_best), dict(encoded)
    finished: list[list[Hypothesis]] = [[] for _ in limits]
    active, zeros = np.arange(len(limits)), np.zeros((len(limits), 1), np.int64)
    recent, ngrams = (np.zeros((len(limits), 1, n), np.uint64) for n in (max(settings.no_repeat_ngram - 1, 0), 0))
    beams = _Beams(zeros.astype(np.float64), zeros[..., None] + START, zeros, zeros == 0, zeros, recent, ngrams)
    traces: dict[str, np.ndarray] = {}
    likeliest_finished = np.full(len(limits), -np.inf)
    for length in range(1, int(limits.max()) + 2):
        results, pieces, scores, ending = _candidates(runner, inputs, beams, constraint, settings, width)
        at_limit = length > limits[active]
        if at_limit.any():
            scores[at_limit] = -np.inf
            # Whatever the rules say, an input must get an output. One that breaks them comes last.
            ending[at_limit] = np.maximum(ending[at_limit], -1e3)
        totals, ending = (beams.scores[..., None] + scores).reshape(len(active), -1), beams.scores + ending
        if settings.prune and settings.n_best == 1:
            floor = np.max([totals.max(1), ending.max(1), likeliest_finished[active]], 0)[:, None] - settings.prune
            totals, ending = (np.where(part < floor, -np.inf, part) for part in (totals, ending))

        # A hypothesis may end only if that is among the `width` best moves.
        moves = np.concatenate([ending, totals], 1)
        best = np.argsort(-moves, 1, kind="stable")[:, : 2 * width]
        rows, is_end = np.arange(len(active))[:, None], best < ending.shape[1]
        for row, rank in zip(*np.nonzero((is_end & (moves[rows, best] > -np.inf))[:, :width]), strict=True):
            beam = best[row, rank]
            kept = {name: trace[row, beam] for name, trace in traces.items()}
            score = float(ending[row, beam]) / length**settings.length_penalty
            finished[active[row]].append(Hypothesis(beams.pieces[row, beam, 1:].tolist(), score, kept))
            likeliest_finished[active[row]] = max(likeliest_finished[active[row]], ending[row, beam])

        chosen = best[rows, np.argsort(is_end, 1, kind="stable")[:, : min(width, totals.shape[1])]] - ending.shape[1]
        going = np.array([len(finished[index]) < width for index in active.tolist()]) & (totals.max(1) > -np.inf)
        if not going.any():
            break
        rows, chosen = rows[going], chosen[going]
        parents, columns = np.divmod(chosen, pieces.shape[2])
        beams = beams.take(rows, parents)
        beams.scores = totals[rows, chosen]
        beams.write(pieces[rows, parents, columns], constraint, settings.no_repeat_ngram)
        for name in results.keys() & set(traced):
            newest = runner.array(results[name])[rows, parents][:, :, None]
            traces[name] = np.concatenate([traces[name][rows, parents], newest], 2) if name in traces else newest
        if not going.all():
            active = active[going]
            inputs = {name: value[rows[:, 0]] for name, value in inputs.items() if name != "state"}
        inputs["state"] = results["next_state"][rows, parents]
    return [sorted(found, key=lambda hypothesis: -hypothesis.score) for found in finished]
