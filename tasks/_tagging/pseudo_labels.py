"""From a teacher's tag scores to its pseudo-labels.

A pseudo-label is `{"spans": [...], "candidates": [[start, end, label, probability], ...]}`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from toolkit.decoding.viterbi import forward_backward, viterbi
from toolkit.distillation.labeller import LEAST_PROBABILITY, PseudoLabel
from toolkit.io.rows import Record
from toolkit.text.words import Splitter, Words, split_words

from .formats.records import span_record
from .nesting import Found, in_order, merge_levels
from .schemes import spans_from_ids
from .soft_labels import span_probabilities
from .windows import windows


class Passage(NamedTuple):
    """One window of text number `owner`. Spans that begin from character `own_start` to `own_stop` are its own."""

    owner: int
    text: str
    words: Words
    own_start: int
    own_stop: int


class Scored(NamedTuple):
    """A batch of passages, with each level's emissions, (B, T, L), and transitions."""

    passages: list[Passage]
    levels: list[tuple[np.ndarray, np.ndarray]]


def passages_of(texts: Sequence[str], splitter: Splitter) -> list[Passage]:
    passages = []
    for owner, text in enumerate(texts):
        words = split_words(text, splitter)
        for window in windows(text, words):
            part = slice(window.start, window.stop)
            seen = Words(words.words[part], words.starts[part], words.ends[part])
            passages.append(Passage(owner, text, seen, words.starts[window.own_start], words.ends[window.own_stop - 1]))
    return passages


def pseudo_labels_of(
    inputs: list[Record],
    splitter: Splitter,
    score: Callable[[list[Passage]], Iterable[Scored]],
    labels: Sequence[str],
    temperature: float,
    tangled: bool = False,
) -> list[PseudoLabel]:
    """A span that several levels find is as likely as the surest of them says."""
    texts = [record["text"] for record in inputs]
    found: list[list[Found]] = [[] for _ in texts]
    candidates: list[dict[tuple[int, int, str], float]] = [{} for _ in texts]
    for batch in score(passages_of(texts, splitter)):
        for owner, span, is_best in _spans(batch, temperature):
            if is_best:
                found[owner].append(span)
            key = (span.start, span.end, labels[span.label])
            candidates[owner][key] = max(candidates[owner].get(key, 0), round(span.probability, 3))
    return [
        {
            "spans": [span_record(text, span[0], span[1], labels[span[2]]) for span in merge_levels(best, tangled)],
            "candidates": [[*span, likely[span]] for span in in_order(likely)],
        }
        for text, best, likely in zip(texts, found, candidates, strict=True)
    ]


def _spans(batch: Scored, temperature: float) -> Iterator[tuple[int, Found, bool]]:
    """Each likely span with its text's number, and whether it is on the best path."""
    lengths = np.array([len(passage.words.words) for passage in batch.passages])
    for level, (emissions, transitions) in enumerate(batch.levels):
        best_paths = spans_from_ids(viterbi(emissions, transitions, lengths))
        best = set(zip(*(column.tolist() for column in best_paths), strict=True))
        lattice = forward_backward(emissions / temperature, transitions / temperature, lengths)
        likely = {
            span[:4]: span[4] for span in span_probabilities(lattice, transitions / temperature, LEAST_PROBABILITY)
        }
        for span, probability in (dict.fromkeys(sorted(best), LEAST_PROBABILITY) | likely).items():
            row, first, last, label = span
            passage = batch.passages[row]
            start = passage.words.starts[first]
            if passage.own_start <= start < passage.own_stop:
                yield passage.owner, Found(start, passage.words.ends[last], label, level, probability), span in best
