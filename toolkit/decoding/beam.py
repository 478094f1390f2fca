"""Batched beam search, of which a beam of 1 is greedy search, and the choice among its outputs by consensus.

S is the number of inputs still being searched, K the hypotheses of each, and C the candidate pieces of a hypothesis.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from toolkit.decoding.copying import CopyConstraint
from toolkit.decoding.hypotheses import Beams, Candidates, SearchSettings
from toolkit.decoding.phrases import PhraseConstraint
from toolkit.decoding.predictor import Runner
from toolkit.decoding.repetition import Bounds
from toolkit.decoding.utf8 import Utf8Constraint
from toolkit.text.words import scored_words

_SPARE_CANDIDATES = 6
# A required phrase is placed by its first piece's score, which is known only if it is among the candidates.
_CANDIDATES_WITH_PHRASES = 32
_FULL_ENOUGH = 0.7
_LAST_RESORT = -1e3


class Hypothesis(NamedTuple):
    """`uncovered` is the share of its source that it passed over. `traces` has a row for each piece, if asked for."""

    pieces: list[int]
    log_probability: float
    uncovered: float
    traces: dict[str, np.ndarray]

    def score(self, settings: SearchSettings) -> float:
        """With a length penalty and a coverage penalty (Wu et al. 2016)."""
        length = len(self.pieces) + 1
        return (
            float(self.log_probability - settings.coverage * self.uncovered * length) / length**settings.length_penalty
        )


def ranked(hypotheses: list[Hypothesis], settings: SearchSettings) -> list[Hypothesis]:
    return sorted(hypotheses, key=lambda hypothesis: -hypothesis.score(settings))


def beam_search(
    runner: Runner,
    encoded: Mapping[str, Any],
    limits: np.ndarray,
    utf8: Utf8Constraint,
    settings: SearchSettings,
    traced: tuple[str, ...] = (),
    copies: CopyConstraint | None = None,
    phrases: PhraseConstraint | None = None,
    bounds: Bounds | None = None,
) -> list[list[Hypothesis]]:
    """Each input's finished hypotheses, best first. `limits` is the most pieces for each.

    `traced` names results of `step` to keep along each hypothesis, such as its attention.
    """
    width = max(settings.beam, settings.n_best)
    inputs = dict(encoded)
    active = np.arange(len(limits))
    beams = Beams.start(len(limits), settings.no_repeat_ngram)
    traces: dict[str, np.ndarray] = {}
    attended = np.zeros((len(limits), 1, 1), np.float32)  # (S, K, T): each source piece's attention so far
    finished: list[list[Hypothesis]] = [[] for _ in limits]
    likeliest_finished = np.full(len(limits), -np.inf)

    for length in range(1, int(limits.max()) + 2):
        # Score each hypothesis's moves: going on with one of its candidates, or ending.
        results, candidates = _expand(
            runner, inputs, beams, utf8, settings, copies, phrases, bounds and bounds.take(active)
        )
        _end_at_limit(candidates, length > limits[active])
        going_on = (beams.scores[..., None] + candidates.scores).reshape(len(active), -1)  # (S, K × C)
        ending = beams.scores + candidates.ending  # (S, K)
        moves = np.concatenate([ending, going_on], 1)  # (S, K + K × C)
        if settings.prune and settings.n_best == 1 and not phrases:
            floor = np.maximum(moves.max(1), likeliest_finished[active]) - settings.prune
            moves[moves < floor[:, None]] = -np.inf

        # Rank the moves. At most `width` of them end, so twice as many are enough.
        order = phrases.rank(moves) if phrases else np.argsort(-moves, 1, kind="stable")
        best = order[:, : 2 * width]
        rows = np.arange(len(active))[:, None]
        is_end = best < ending.shape[1]

        # A hypothesis may end only if that is among the `width` best moves.
        finishes = (is_end & (moves[rows, best] > -np.inf))[:, :width]
        for row, rank in zip(*np.nonzero(finishes), strict=True):
            beam = best[row, rank]
            index = active[row]
            uncovered = _uncovered(attended[row, beam, : bounds.source_lengths[index]]) if bounds else 0.0
            own_traces = {name: trace[row, beam] for name, trace in traces.items()}
            written = beams.pieces[row, beam, 1:].tolist()
            finished[index].append(Hypothesis(written, float(ending[row, beam]), uncovered, own_traces))
            likeliest_finished[index] = max(likeliest_finished[index], ending[row, beam])

        # The best moves that go on make the next beam.
        ranks = np.argsort(is_end, 1, kind="stable")[:, : min(width, going_on.shape[1])]
        chosen = best[rows, ranks]  # (S, K)
        leading = moves[rows[:, 0], chosen[:, 0]]

        # An input leaves the batch once it has enough outputs, or nothing to go on with. Texts without a long name or
        # phrase end sooner than the one with it, so a constrained search also waits for a likelier hypothesis.
        stays = np.array([len(finished[index]) < width for index in active.tolist()])
        is_constrained = True if phrases else copies.applies() if copies else False
        stays |= is_constrained & (leading > likeliest_finished[active])
        stays &= leading > -np.inf
        if not stays.any():
            break
        if not stays.all():
            active = active[stays]
            inputs = {name: value[rows[stays, 0]] for name, value in inputs.items() if name != "state"}

        # Move the hypotheses, and all that is kept for each.
        chosen = chosen[stays]
        rows = rows[stays]
        parents, columns = np.divmod(chosen - ending.shape[1], candidates.pieces.shape[2])
        beams = beams.take(rows, parents)
        beams.scores = moves[rows, chosen]
        pieces = candidates.pieces[rows, parents, columns]
        beams.write(pieces, utf8, settings.no_repeat_ngram)
        for constraint in (copies, phrases):
            if constraint:
                constraint.advance(rows, parents, columns, pieces)
        inputs["state"] = results["next_state"][rows, parents]
        if bounds:
            attended = attended[rows, parents] + _looked_at(runner, results)[rows, parents]
        for name in results.keys() & set(traced):
            newest = runner.array(results[name])[rows, parents][:, :, None]  # (S, K, 1, T)
            traces[name] = np.concatenate([traces[name][rows, parents], newest], 2) if name in traces else newest
    return [ranked(found, settings) for found in finished]


def _looked_at(runner: Runner, results: Mapping[str, Any]) -> np.ndarray:
    """(S, K, T): the decoder's attention as far as it writes, and the pointer's as far as it copies."""
    attention = runner.array(results["attention"])
    if "copying" not in results:
        return attention
    copying = runner.array(results["copying"])
    return np.asarray(attention * (1 - copying.sum(2, keepdims=True)) + copying)


def _uncovered(attended: np.ndarray) -> float:
    """Attention beyond 1 on a piece makes up for no other."""
    return float(1 - np.minimum(attended, 1).mean()) if len(attended) else 0.0


def _expand(
    runner: Runner,
    inputs: Mapping[str, Any],
    beams: Beams,
    utf8: Utf8Constraint,
    settings: SearchSettings,
    copies: CopyConstraint | None,
    phrases: PhraseConstraint | None,
    bounds: Bounds | None,
) -> tuple[dict[str, Any], Candidates]:
    """One step's results, and the candidates that the rules allow. If they allow none, all pieces are tried."""
    usual = max(settings.beam, settings.n_best) + _SPARE_CANDIDATES
    usual = min(max(usual, _CANDIDATES_WITH_PHRASES) if phrases else usual, utf8.vocabulary)
    stuck = None
    for count in (usual, utf8.vocabulary):
        results = _step(runner, inputs, beams, count)
        scores = runner.array(results["scores"]).copy()  # (S, K, C + 1)
        if stuck is not None:
            scores[~stuck, usual:-1] = -np.inf  # so that no result depends on what else is in the batch
        candidates = Candidates(runner.array(results["pieces"]), scores[..., :-1], scores[..., -1])
        if copies:
            candidates = copies.restrict(candidates, runner.array(results["copying"]))
        if phrases:
            candidates = phrases.restrict(
                candidates, runner.array(results["copying"]) if "copying" in results else None
            )
        candidates = beams.permitted(candidates, utf8, settings, bounds)
        stuck = (np.maximum(candidates.scores.max(2), candidates.ending) == -np.inf) & (beams.scores > -np.inf)
        if not stuck.any():
            break
    return results, candidates


def _step(runner: Runner, inputs: Mapping[str, Any], beams: Beams, count: int) -> dict[str, Any]:
    """Where pruning has left many places empty, only the live hypotheses are run, each as an input of its own."""
    previous = beams.pieces[..., -1].copy()
    live = beams.scores > -np.inf
    if live.mean() > _FULL_ENOUGH:
        return runner.run("step", {**inputs, "previous": previous, "count": np.array(count)})
    rows, columns = np.nonzero(live)
    alone = {name: value[rows] for name, value in inputs.items() if name != "state"}
    alone["state"] = inputs["state"][rows, columns][:, None]
    alone["previous"] = previous[live][:, None]
    results = runner.run("step", alone | {"count": np.array(count)})
    places = np.maximum(live.cumsum() - 1, 0).reshape(live.shape)
    return {name: value[places, 0] for name, value in results.items()}


def _end_at_limit(candidates: Candidates, at_limit: np.ndarray) -> None:
    """Whatever the rules say, an input must get an output. One that breaks them comes last."""
    if at_limit.any():
        candidates.scores[at_limit] = -np.inf
        candidates.ending[at_limit] = np.maximum(candidates.ending[at_limit], _LAST_RESORT)


def agreements(texts: Sequence[str]) -> list[float]:
    """For each text, the sum over all texts of the words that both have, as a share of those that either has."""
    bags = [Counter(scored_words(text)) for text in texts]
    sums = (sum((bag & other).total() / max((bag | other).total(), 1) for other in bags) for bag in bags)
    # Rounded, so that texts with the same words tie.
    return [round(total, 6) for total in sums]
