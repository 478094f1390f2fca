"""What a task's metrics share: counts that add up over records, and what is shown beside the scores."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from toolkit.io.rows import Record, Scores

Counts = Mapping[Any, float]


def span_set(record: Record) -> set[tuple[int, int, str]]:
    return {(span["start"], span["end"], span["label"]) for span in record["spans"]}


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


class Diagnostics:
    def error_size(self, predicted: Record, gold: Record) -> float | None:
        """0 for a right prediction, and more the worse it is, for `test --errors`. None goes by the main metric."""
        return None

    def confusions(self, predicted: list[Record], gold: list[Record]) -> list[list[Any]]:
        """A table of what was taken for what, for `test --errors`."""
        return []

    def tally(self, predicted: list[Record], gold: list[Record]) -> Tally | None:
        """The scores as counts, which makes the bootstrap of `compare` quick. Without, it scores each sample anew."""
        return None

    def baseline(self, train: Iterable[Record], records: list[Record]) -> tuple[str, list[Record]] | None:
        """The name and the predictions of a trivial method, to compare with."""
        return None

    def baseline_scores(self, gold: list[Record]) -> Scores:
        """Scores that are always shown beside the model's, such as `rouge1/lead-3`."""
        return {}

    def remarks(self, gold: list[Record]) -> list[str]:
        """Lines to show under the scores."""
        return []
