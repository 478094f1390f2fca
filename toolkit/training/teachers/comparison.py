"""The teacher and its student, side by side."""

from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from toolkit.console import table
from toolkit.data.rows import Record, Scores
from toolkit.model.model import Model


@dataclass
class Taught:
    """How one head was taught. `facts` go into config.json. `scores` is None if no labelled record could score it."""

    facts: dict[str, Any]
    speed: float | None = None
    scores: Scores | None = None
    rows: list[int] = field(default_factory=list)


def side_by_side(taught: Taught, model: Model, name: str, gold: list[Record], split: str) -> str:
    """The table, whose figures also go into the facts. Both are scored and timed on the same records."""
    task = model.tasks[name]
    records = [gold[row] for row in taught.rows] if taught.rows else gold
    started = perf_counter()
    predicted = model.predict_gold(records, name)
    speed = len(records) / max(perf_counter() - started, 1e-6)
    score = task.score(predicted, records)[task.main_metric]
    teachers_score = taught.scores[task.main_metric] if taught.scores else None
    taught.facts["comparison"] = {
        "metric": task.main_metric,
        "records": len(records),
        "teacher": {"score": teachers_score, "inputs_per_second": taught.speed},
        "student": {"score": score, "inputs_per_second": speed},
    }
    part = f", {len(records):,} of {len(gold):,} records" if len(records) < len(gold) else ""
    teacher = [f"  teacher: {taught.facts['teacher']}", "-" if teachers_score is None else float(teachers_score)]
    rows: list[list[object]] = [
        [f"{name}, {split}{part}", task.main_metric, "inputs a second"],
        [*teacher, _rate(taught.speed)],
        ["  student", float(score), _rate(speed)],
    ]
    return table(rows)


def _rate(speed: float | None) -> str:
    if speed is None:
        return "-"
    return f"{speed:,.0f}" if speed >= 10 else f"{speed:.2f}"
