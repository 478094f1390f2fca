"""Precision and recall at each `--min-score`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple

import numpy as np

from toolkit.data.rows import Record
from toolkit.data.spans import span_set
from toolkit.model.evaluation import Evaluation
from toolkit.model.min_score import score_of, scored_field
from toolkit.task import Task

SHOWN = (0.0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
_Z = 1.959964  # for 95%


class Share(NamedTuple):
    """A percentage, with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1f} ({self.low:.1f} to {self.high:.1f})"


def wilson(hits: int, trials: int) -> Share | None:
    """Wilson's (1927) interval, which also holds near 100% and for few trials."""
    if not trials:
        return None
    middle = (hits + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * sqrt(hits * (trials - hits) / trials + _Z**2 / 4) / (trials + _Z**2)
    return Share(100 * hits / trials, 100 * max(middle - half, 0), 100 * min(middle + half, 1))


@dataclass(frozen=True)
class Thresholds:
    """The score of each predicted span or answer, whether it is right, and how many there were to find."""

    noun: str
    scores: np.ndarray
    right: np.ndarray
    wanted: int

    def at(self, min_score: float) -> tuple[int, Share | None, Share | None]:
        """How many are kept, their precision and their recall."""
        kept = self.right[self.scores >= min_score]
        hits = int(kept.sum())
        return len(kept), wilson(hits, len(kept)), wilson(hits, self.wanted)

    def rows(self, min_scores: Sequence[float] = SHOWN) -> list[list[str]]:
        rows = [["--min-score", self.noun, "precision (95% interval)", "recall (95% interval)"]]
        for min_score in min_scores:
            kept, precision, recall = self.at(min_score)
            rows.append([f"  {min_score:g}", f"{kept:,}", str(precision or "-"), str(recall or "-")])
        return rows


def thresholds(result: Evaluation) -> Thresholds | None:
    """None for a task without spans or answers."""
    field = scored_field(result.task)
    if field is None:
        return None
    pairs = zip(result.unfiltered or result.predicted, result.gold, strict=True)
    judge = _judged_spans if field == "spans" else _judged_answers
    judged = [one for predicted, gold in pairs for one in judge(result.task, predicted, gold)]
    wanted = sum(len(span_set(gold)) if field == "spans" else bool(gold["answers"]) for gold in result.gold)
    scores = np.array([score for score, _ in judged], float)
    return Thresholds(field, scores, np.array([right for _, right in judged], bool), wanted)


def _judged_spans(_: Task, predicted: Record, gold: Record) -> Iterator[tuple[float, bool]]:
    places = span_set(gold)
    for span in predicted["spans"]:
        yield score_of(span), (span["start"], span["end"], span["label"]) in places


def _judged_answers(task: Task, predicted: Record, gold: Record) -> Iterator[tuple[float, bool]]:
    for answer in predicted["answers"][:1]:
        scores = task.score([predicted], [gold])
        yield score_of(answer), scores.get("exact_match", scores[task.main_metric]) == 100
