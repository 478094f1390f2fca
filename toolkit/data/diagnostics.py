"""What is shown beside a task's scores."""

from collections.abc import Iterable
from typing import Any

from toolkit.data.rows import Record, Scores
from toolkit.data.tally import Tally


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
