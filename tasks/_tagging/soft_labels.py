"""A teacher's probabilities, as spans and as what the CRF's loss needs.

A candidate is a span with its probability. Unlike a tag's, that means the same under any tokens and any tag scheme.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from toolkit.decoding.viterbi import Lattice
from toolkit.io.rows import SOFT_LABELS, Record
from toolkit.text.offsets import covering
from toolkit.text.tokenizer import Arrays
from toolkit.text.words import Words

from .schemes import BEGIN, END, INSIDE, SINGLE, tag_count, tag_ids
from .windows import windows

# A lone candidate that is this likely is trained on as a plain label, which augmentation is free to move.
_SURE = 0.97


def span_probabilities(
    lattice: Lattice, transitions: np.ndarray, least: float
) -> Iterator[tuple[int, int, int, int, float]]:
    """The row, first word, last word, label and probability of every span that is at least that likely."""
    marginals = lattice.forward * lattice.backward  # (T, L, B)
    moves = np.exp(transitions.astype(np.float64))

    def listed(*columns: np.ndarray) -> Iterator[tuple[int, int, int, int, float]]:
        return zip(*(column[columns[-1] >= least].tolist() for column in columns), strict=True)

    singles = marginals[:, 1 + SINGLE :: 4]
    firsts, labels, rows = np.nonzero(singles >= least)
    yield from listed(rows, firsts, firsts, labels, singles[firsts, labels, rows])

    # All the longer ones grow a word at a time, for as long as they are likely enough to be still open.
    begins = marginals[:, 1 + BEGIN :: 4]
    firsts, labels, rows = np.nonzero(begins >= least)
    is_open = begins[firsts, labels, rows]
    lasts = firsts
    role = BEGIN
    while len(rows):
        base = 1 + 4 * labels
        so_far = is_open / lattice.backward[lasts, base + role, rows]
        lasts = lasts + 1
        ended = so_far * moves[base + role, base + END] * lattice.arriving[lasts, base + END, rows]
        yield from listed(rows, firsts, lasts, labels, ended)
        is_open = so_far * moves[base + role, base + INSIDE] * lattice.arriving[lasts, base + INSIDE, rows]
        rows, firsts, lasts, labels, is_open = (own[is_open >= least] for own in (rows, firsts, lasts, labels, is_open))
        role = INSIDE


def with_candidates(
    examples: Iterable[tuple[Record, int]], record: Record, words: Words, labels: Mapping[str, int]
) -> Iterator[tuple[Record, int]]:
    """Each window's example, with the teacher's candidates in it by word, unless the teacher is sure of them all."""
    candidates = [
        (*covering(words, start, end), labels[label], probability)
        for start, end, label, probability in record[SOFT_LABELS]
        if label in labels
    ]
    for window, (example, length) in zip(windows(record["text"], words), examples, strict=True):
        own = [
            [max(first - window.start, 0), min(stop - window.start, length), label, probability]
            for first, stop, label, probability in candidates
            if max(first, window.start) < min(stop, window.stop)
        ]
        is_sure = all(candidate[3] >= _SURE for candidate in own)
        yield example if is_sure else example | {"candidates": own}, length


def soft_targets(examples: Sequence[Record], labels: int, mask: np.ndarray) -> Arrays:
    """Each tag's marginal, (B, T, L), and each transition's expected count, (B, L + 1, L + 1).

    An example without `candidates` is sure of its `spans`.
    """
    tags = tag_count(labels)
    # One position more at each side, where the edge of the text is certain.
    marginals = np.zeros((len(mask), mask.shape[1] + 2, tags + 1), np.float32)
    moves = np.zeros((len(mask), tags + 1, tags + 1), np.float32)
    for row, example in enumerate(examples):
        for first, stop, label, probability in _consistent(example):
            path = tag_ids([(0, stop - first, label)], stop - first)
            marginals[row, 1 + np.arange(first, stop), path] += probability
            np.add.at(moves[row], (path[:-1], path[1:]), probability)
    words = marginals[:, 1:-1]
    words[..., 0] = (1 - words.sum(2)).clip(0) * mask
    marginals[:, 0, -1] = 1
    marginals[np.arange(len(mask)), 1 + mask.sum(1), -1] = 1

    # Where no span goes on from one word to the next, what closes and what opens are taken as independent.
    roles = np.append((np.arange(tags) - 1) % 4, SINGLE)  # outside and the edge behave like a span of one word
    closing = marginals[:, :-1] * (roles >= END)
    opening = marginals[:, 1:] * ((roles == BEGIN) | (roles == SINGLE))
    opening /= np.maximum(opening.sum(2, keepdims=True), 1e-9)
    moves += closing.transpose(0, 2, 1) @ opening
    return {"marginals": np.ascontiguousarray(words[..., :-1]), "moves": moves}


def _consistent(example: Record) -> list[tuple[int, int, int, float]]:
    """Its candidates, scaled so that no word is in spans with more than certainty, as an ensemble's may be."""
    if "candidates" not in example:
        return [(first, stop, label, 1.0) for first, stop, label in example["spans"]]
    covered = np.zeros(len(example["words"]))
    for first, stop, _, probability in example["candidates"]:
        covered[first:stop] += probability
    return [
        (first, stop, label, probability / max(covered[first:stop].max(), 1))
        for first, stop, label, probability in example["candidates"]
    ]
