"""A metric as counts that add up over records, so that a resampled test set is scored with one sum."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from toolkit.data.rows import Scores

Counts = Mapping[Any, float]


class Tally(NamedTuple):
    """`counts` has an entry for each record, and `scores` turns any sum of them into metrics."""

    counts: Sequence[Counts]
    scores: Callable[[Counts], Scores]


def mean_tally(by_record: Sequence[Scores]) -> Tally:
    """For metrics that are means over the records that have them."""

    def counts(scores: Scores) -> dict[Hashable, float]:
        return {(name, "sum"): value for name, value in scores.items()} | {(name, "records"): 1 for name in scores}

    def means(totals: Counts) -> Scores:
        return {name: totals[name, "sum"] / totals[name, "records"] for name in names if totals[name, "records"]}

    names = list(dict.fromkeys(name for scores in by_record for name in scores))
    return Tally([counts(scores) for scores in by_record], means)


def joined(*tallies: Tally) -> Tally:
    """Several tallies of the same records as one."""

    def scores(totals: Counts) -> Scores:
        found: Scores = {}
        for index, tally in enumerate(tallies):
            found |= tally.scores({key: total for (owner, key), total in totals.items() if owner == index})
        return found

    by_record = zip(*(tally.counts for tally in tallies), strict=True)
    counts = [{(index, key): own[key] for index, own in enumerate(parts) for key in own} for parts in by_record]
    return Tally(counts, scores)
