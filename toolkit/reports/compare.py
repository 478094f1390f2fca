"""Two systems on the same records: is the second really better? The paired bootstrap (Koehn 2004) tells."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from toolkit.data.scoring import Tally
from toolkit.io.rows import Record, Scores
from toolkit.model.evaluation import error_size
from toolkit.model.model import Model
from toolkit.task import Task

SAMPLES = 1000
#: From the numbers of the records that were drawn to their scores.
Scorer = Callable[[np.ndarray], Scores]
_WARM_UP_RECORDS = 32


def difference_intervals(first: Scorer, second: Scorer, records: int, seed: int = 0) -> dict[str, tuple[float, float]]:
    """For each metric, the range that holds the middle 95% of the resampled differences, second minus first."""
    random = np.random.default_rng(seed)
    differences: dict[str, list[float]] = {}
    for _ in range(SAMPLES):
        drawn = random.integers(records, size=records)
        before = first(drawn)
        after = second(drawn)
        for metric in before.keys() | after.keys():
            differences.setdefault(metric, []).append(after.get(metric, 0.0) - before.get(metric, 0.0))
    bounds = {metric: np.percentile(values, [2.5, 97.5]) for metric, values in differences.items()}
    return {metric: (float(low), float(high)) for metric, (low, high) in bounds.items()}


def scorer(task: Task, predicted: list[Record], gold: list[Record]) -> Scorer:
    if tally := task.diagnostics.tally(predicted, gold):
        return _summing(tally)
    return lambda drawn: task.score([predicted[index] for index in drawn], [gold[index] for index in drawn])


def _summing(tally: Tally) -> Scorer:
    numbers: dict[Any, int] = {}
    records = np.repeat(np.arange(len(tally.counts)), [len(counts) for counts in tally.counts])
    keys = np.array([numbers.setdefault(key, len(numbers)) for counts in tally.counts for key in counts], int)
    values = np.array([value for counts in tally.counts for value in counts.values()], float)

    def score(drawn: np.ndarray) -> Scores:
        times = np.bincount(drawn, minlength=len(tally.counts))
        totals = np.bincount(keys, values * times[records], len(numbers))
        return tally.scores(dict(zip(numbers, totals.tolist(), strict=True)))

    return score


@dataclass(frozen=True)
class System:
    """`speed` is in records a second, and None for a file of predictions."""

    name: str
    predicted: list[Record]
    speed: float | None = None


@dataclass(frozen=True)
class Change:
    """One metric. The difference is B minus A, and so is its 95% interval."""

    a: float
    b: float
    difference: float
    interval: tuple[float, float]

    @property
    def winner(self) -> str:
        """Empty where the interval holds zero."""
        return "B" if self.interval[0] > 0 else "A" if self.interval[1] < 0 else ""


@dataclass(frozen=True)
class Disagreement:
    """A record on which `winner` errs less, by `margin`. `is_right` says that it doesn't err at all."""

    winner: str
    margin: float
    is_right: bool
    gold: Record
    a: Record
    b: Record


@dataclass(frozen=True)
class Comparison:
    task: Task
    a: System
    b: System
    gold: list[Record]
    changes: dict[str, Change]

    def disagreements(self) -> list[Disagreement]:
        """First those where one is right and the other wrong, and among them the widest."""
        found = []
        for gold, a, b in zip(self.gold, self.a.predicted, self.b.predicted, strict=True):
            a_error = error_size(self.task, a, gold)
            b_error = error_size(self.task, b, gold)
            if margin := round(abs(a_error - b_error), 2):
                is_right = not round(min(a_error, b_error), 2)
                found.append(Disagreement("A" if a_error < b_error else "B", margin, is_right, gold, a, b))
        return sorted(found, key=lambda one: (not one.is_right, -one.margin))


def timed_system(title: str, model: Model, name: str, gold: list[Record], settings: dict[str, Any]) -> System:
    model.predict_gold(gold[:_WARM_UP_RECORDS], name, **settings)
    start = perf_counter()
    predicted = model.predict_gold(gold, name, **settings)
    return System(title, predicted, len(gold) / (perf_counter() - start))


def compare(task: Task, a: System, b: System, gold: list[Record]) -> Comparison:
    first = task.score(a.predicted, gold)
    second = task.score(b.predicted, gold)
    intervals = difference_intervals(scorer(task, a.predicted, gold), scorer(task, b.predicted, gold), len(gold))
    changes = {}
    for metric in first | second:
        # A label that one system never predicts, and that the gold lacks, has no score of its own there.
        before = first.get(metric, 0.0)
        after = second.get(metric, 0.0)
        interval = intervals.get(metric, (-100.0, 100.0))  # of a metric that the task's tally lacks, nothing is known
        changes[metric] = Change(before, after, after - before, interval)
    return Comparison(task, a, b, gold, changes)
