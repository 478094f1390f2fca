"""What `test` shows beside the scores: precision and recall at each `--min-score`, and the page of `--out`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from toolkit.console import count, score_rows
from toolkit.model.evaluation import Evaluation
from toolkit.reports.excerpts import excerpt_drawings
from toolkit.task import Judges
from toolkit.views.charts import bands
from toolkit.views.page import render

SHOWN = (0.0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
_Z = 1.959964  # for 95%
_MISTAKES = 20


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
    if not isinstance(result.task, Judges):
        return None
    noun, found, wanted = result.task.judged(result.unfiltered or result.predicted, result.gold)
    scores = np.array([score for score, _ in found], float)
    return Thresholds(noun, scores, np.array([right for _, right in found], bool), wanted)


def score_report(results: Mapping[str, Evaluation], about: str) -> str:
    return render("scores.html", title="Scores", about=about, heads=[_shown(*pair) for pair in results.items()])


def _shown(name: str, result: Evaluation) -> dict[str, Any]:
    by_score = thresholds(result)
    mistakes = result.mistakes()
    worst = [{key: entry[key] for key in ("gold", "predicted")} for entry in mistakes[:_MISTAKES]]
    return {
        "name": name,
        "scores": score_rows("", result.scores),
        "notes": [f"{count(len(result.gold), 'record')}.", *result.remarks()],
        "thresholds": by_score and by_score.rows(),
        "chart": by_score and _chart(by_score),
        "confusions": result.task.diagnostics.confusions(result.predicted, result.gold),
        "mistakes": count(len(mistakes), "wrong output"),
        "worst": [excerpt_drawings(result.task, pair) for pair in worst],
    }


def _chart(by_score: Thresholds) -> str:
    points = {float(min_score): by_score.at(min_score)[1:] for min_score in np.linspace(0, 0.99, 100)}
    lines = {
        name: [(min_score, *share) for min_score, shares in points.items() if (share := shares[index])]
        for index, name in enumerate(("precision", "recall"))
    }
    return bands("--min-score; the bands are 95% intervals", lines)
