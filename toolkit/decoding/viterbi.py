"""A linear-chain CRF's best path and marginals.

`transitions` is (L + 1, L + 1), from row to column, and its last index stands for the edge of the text. A forbidden
step scores -inf. Inside, time comes first and the batch last, so that every operation runs along the batch.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

_MOST_POINTERS = 30_000


class Lattice(NamedTuple):
    """The forward-backward pass as scaled products. `forward * backward` is each tag's marginal, (T, L, B).

    `arriving` is what a step into each tag is worth: the marginal of a pair is `forward[t - 1, i] * exp(transitions[i,
    j]) * arriving[t, j]`. Both are zero at padding.
    """

    forward: np.ndarray
    backward: np.ndarray
    arriving: np.ndarray
    log_partition: np.ndarray


def forward_backward(emissions: np.ndarray, transitions: np.ndarray, lengths: np.ndarray) -> Lattice:
    """emissions: (B, T, L). lengths: (B,), each at least 1."""
    scores = np.ascontiguousarray(emissions.transpose(1, 2, 0))  # (T, L, B)
    rows = np.arange(len(lengths))
    real = np.arange(len(scores))[:, None] < lengths  # (T, B)
    top = scores.max(1, keepdims=True)
    # The floor keeps a legal path alive when a forbidden tag outscores it by far.
    weights = np.exp(np.maximum(scores - top, -80)).astype(np.float64)
    moves = np.exp(transitions.astype(np.float64))
    inner = np.ascontiguousarray(moves[:-1, :-1])  # (L, L)
    first = moves[-1, :-1, None]  # (L, 1)
    last = moves[:-1, -1, None]  # (L, 1)

    # Forward, with each step scaled to sum to 1 (Rabiner 1989).
    forward = np.empty_like(weights)
    scales = np.empty(real.shape)
    reached = first
    onward = inner.T.dot
    for now, weight, scale in zip(forward, weights, scales, strict=True):
        np.multiply(reached, weight, out=now)
        now /= np.add.reduce(now, 0, out=scale)
        reached = onward(now)
    closing = forward[lengths - 1, :, rows] @ last[:, 0]
    log_partition = ((np.log(scales) + top[:, 0]) * real).sum(0) + np.log(closing)

    # Backward, with the same scales.
    backward = np.zeros_like(weights)
    arriving = weights / scales[:, None]
    backward[lengths - 1, :, rows] = last[:, 0] / closing[:, None]
    for step_in, (now, earlier) in zip(arriving[:0:-1], pairwise(backward[::-1]), strict=True):
        step_in *= now
        earlier += inner.dot(step_in)
    arriving[0] *= backward[0]
    return Lattice(forward * real[:, None], backward, arriving, log_partition)


def viterbi(emissions: np.ndarray, transitions: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The best tags, (B, T). Tags at padding mean nothing."""
    steps = emissions.shape[1]
    edge = len(transitions) - 1
    inner = transitions[:-1, :-1, None]

    # The score of the best path into each tag of each word.
    best = emissions.transpose(1, 2, 0).copy()  # (T, L, B)
    best[0] += transitions[-1, :-1, None]
    for previous, now in pairwise(best):
        now += np.maximum.reduce(previous[:, None] + inner, 0)
    if len(lengths) == 1 and lengths[0] == steps and best.size * edge <= _MOST_POINTERS:
        return _lone_path(best[..., 0], transitions)

    # Back pointers are found on the way back, for the chosen tag alone.
    tags = np.full((steps + 1, len(lengths)), edge)
    real = np.arange(steps)[:, None] < lengths  # (T, B)
    into = transitions[:-1]
    for time in range(steps - 1, -1, -1):
        np.copyto(tags[time], (best[time] + into.take(tags[time + 1], 1)).argmax(0), where=real[time])
    return (tags[:-1] * real).T


def _lone_path(best: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    """For one short text, finding all back pointers in one call is quicker than a few calls for each step."""
    pointers = (best[:, None] + transitions[:-1].T).argmax(2).tolist()  # (T, L + 1)
    tag = -1  # the edge
    path = []
    for into in reversed(pointers):
        path.append(tag := into[tag])
    return np.array([path[::-1]])


def stretch_probabilities(
    lattice: Lattice, transitions: np.ndarray, tags: np.ndarray, rows: np.ndarray, firsts: np.ndarray, lasts: np.ndarray
) -> np.ndarray:
    """For each stretch, the probability that all of its positions, first to last, have the tags given."""
    row = np.arange(len(tags))[:, None]
    time = np.arange(tags.shape[1])
    forward, backward, arriving = (part[time, tags, row] for part in lattice[:3])
    tiny = np.finfo(np.float64).tiny
    # log p(tag | previous tag), summed along the row
    steps = np.log(np.maximum(arriving[:, 1:], tiny)) - np.log(np.maximum(backward[:, :-1], tiny))
    steps += np.maximum(transitions[tags[:, :-1], tags[:, 1:]], -1e4)
    totals = np.zeros(tags.shape)
    np.cumsum(steps, 1, out=totals[:, 1:])
    return np.minimum((forward * backward)[rows, firsts] * np.exp(totals[rows, lasts] - totals[rows, firsts]), 1.0)
