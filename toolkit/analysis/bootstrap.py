"""The paired bootstrap (Koehn 2004): both systems are scored on the same resampled records."""

from collections.abc import Callable
from typing import Any

import numpy as np

from toolkit.data.rows import Record, Scores
from toolkit.data.tally import Tally
from toolkit.task import Task

SAMPLES = 1000
#: From the numbers of the records that were drawn to their scores.
Scorer = Callable[[np.ndarray], Scores]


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
