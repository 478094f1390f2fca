"""A model's predictions on labelled records, and their scores. `fit` and `test` both score through here."""

from dataclasses import dataclass
from typing import Any

from toolkit.console import score_table
from toolkit.io.rows import Record, Scores
from toolkit.model.model import Model
from toolkit.task import TakesMinScore, Task


@dataclass
class Evaluation:
    """`unfiltered` is `predicted` before any `--min-score`."""

    task: Task
    predicted: list[Record]
    gold: list[Record]
    scores: Scores
    unfiltered: list[Record] | None = None

    def table(self, title: str) -> str:
        return "\n".join([score_table(title, self.scores), *self.remarks()])

    def remarks(self) -> list[str]:
        lines = self.task.diagnostics.remarks(self.gold)
        if cut := sum(bool(record.get("truncated")) for record in self.predicted):
            return [*lines, f"{cut:,} of {len(self.gold):,} inputs were longer than the model reads."]
        return lines

    def mistakes(self) -> list[Record]:
        """The wrong predictions beside their gold records, worst first."""
        entries: list[Record] = []
        for predicted, gold in zip(self.predicted, self.gold, strict=True):
            if wrongness := round(error_size(self.task, predicted, gold), 2):
                entries.append({"wrongness": wrongness, "gold": gold, "predicted": predicted})
        return sorted(entries, key=lambda entry: -entry["wrongness"])


def error_size(task: Task, predicted: Record, gold: Record) -> float:
    """0 for a right prediction, and more the worse it is."""
    size = task.diagnostics.error_size(predicted, gold)
    return max(0.0, 100 - task.score([predicted], [gold])[task.main_metric] if size is None else size)


def evaluate(model: Model, name: str, gold: list[Record], **settings: Any) -> Evaluation:
    task = model.tasks[name]
    if min_score := settings.get("min_score"):
        model.configured(name, {"min_score": settings.pop("min_score")})  # which refuses a wrong one
    unfiltered = predicted = model.predict_gold(gold, name, **settings)
    if min_score and isinstance(task, TakesMinScore):
        predicted = [task.above(record, min_score) for record in unfiltered]
    scores = task.score(predicted, gold) | task.diagnostics.baseline_scores(gold)
    return Evaluation(task, predicted, gold, scores, unfiltered)
