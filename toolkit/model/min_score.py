"""`--min-score`: spans and answers below it are left out."""

from numbers import Real

from toolkit.data.rows import Record
from toolkit.errors import UserError, shorten
from toolkit.task import Task


def scored_field(task: Task) -> str | None:
    """The field whose members each have a score."""
    return "spans" if "spans" in task.fields else "answers" if "answers" in task.fields else None


def checked_min_score(value: object) -> float:
    if value is None:
        return 0.0
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise UserError(f"--min-score is {shorten(value)}. It must be a number from 0 to 1, such as 0.8.")
    return float(value)


def score_of(item: Record) -> float:
    """What has no score, such as a match from a term list, passes every threshold."""
    return float(item.get("score", 1.0))


def above(prediction: Record, field: str, min_score: float) -> Record:
    found = prediction[field]
    kept = {field: [item for item in found if score_of(item) >= min_score]}
    if field != "answers":
        return prediction | kept
    if "alternatives" in prediction:
        kept["alternatives"] = [item for item in prediction["alternatives"] if score_of(item) >= min_score]
    declined = {"score": round(1 - score_of(found[0]), 4)} if found and not kept[field] else {}
    return prediction | kept | declined
