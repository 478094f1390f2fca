"""A model's predictions on labelled records, and their scores. `fit` and `test` both score through here."""

from dataclasses import dataclass
from typing import Any

from toolkit.console import score_table
from toolkit.data.rows import Record
from toolkit.model import Model
from toolkit.task import Scores, Task


@dataclass
class Evaluation:
    task: Task
    predicted: list[Record]
    gold: list[Record]
    scores: Scores

    def table(self, title: str) -> str:
        lines = [score_table(title, self.scores), *self.task.remarks(self.gold)]
        if cut := sum(bool(record.get("truncated")) for record in self.predicted):
            lines.append(f"{cut:,} of {len(self.gold):,} inputs were longer than the model reads.")
        return "\n".join(lines)


def evaluate(model: Model, name: str, gold: list[Record], **settings: Any) -> Evaluation:
    task, predicted = model.tasks[name], model.predict(gold, name, **settings)
    return Evaluation(task, predicted, gold, task.score(predicted, gold) | task.beside(gold))
