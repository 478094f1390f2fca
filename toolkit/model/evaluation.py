"""A model's predictions on labelled records, and their scores. `fit` and `test` both score through here."""

from dataclasses import dataclass
from typing import Any

from toolkit.console import score_table
from toolkit.data.rows import Record, Scores
from toolkit.model.model import Model
from toolkit.task import Task


@dataclass
class Evaluation:
    task: Task
    predicted: list[Record]
    gold: list[Record]
    scores: Scores

    def table(self, title: str) -> str:
        lines = [score_table(title, self.scores), *self.task.diagnostics.remarks(self.gold)]
        if cut := sum(bool(record.get("truncated")) for record in self.predicted):
            lines.append(f"{cut:,} of {len(self.gold):,} inputs were longer than the model reads.")
        return "\n".join(lines)

    def mistakes(self) -> list[Record]:
        """The wrong predictions beside their gold records, worst first."""
        pairs = zip(self.predicted, self.gold, strict=True)
        ranked: list[Record] = [
            {"wrongness": round(self._error_size(p, g), 2), "gold": g, "predicted": p} for p, g in pairs
        ]
        return sorted((entry for entry in ranked if entry["wrongness"] > 0), key=lambda entry: -entry["wrongness"])

    def _error_size(self, predicted: Record, gold: Record) -> float:
        size = self.task.diagnostics.error_size(predicted, gold)
        return 100 - self.task.score([predicted], [gold])[self.task.main_metric] if size is None else size


def evaluate(model: Model, name: str, gold: list[Record], **settings: Any) -> Evaluation:
    task, predicted = model.tasks[name], model.predict(gold, name, **settings)
    return Evaluation(task, predicted, gold, task.score(predicted, gold) | task.diagnostics.baseline_scores(gold))
