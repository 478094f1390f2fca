"""What `fit` tells its user about the data before training, and about the model after."""

from toolkit.console import count, log
from toolkit.data.findings import findings, survey
from toolkit.data.splits import Splits
from toolkit.model.evaluation import Evaluation
from toolkit.task import Task

_FEW_STEPS = 200
_FEW_RECORDS = 500


def introduce(name: str, task: Task, splits: Splits) -> None:
    sizes = [
        f"{len(store):,} {split}{' (held out)' if split in splits.held_out else ''}"
        for split, store in splits.parts.items()
    ]
    log.info(f"{name}: {', '.join(sizes)}, from {splits.origin}")
    for line in task.schema.introduce(splits.parts["train"].take([0])[0], task.state):
        log.info(f"  {line}")
    for finding in findings(task, {split: survey(task, store) for split, store in splits.parts.items()}):
        if finding.severity == "serious":
            log.warning(f"{finding.problem} The first is at {finding.place}. {finding.remedy}")
    if splits.is_sample:
        log.info(
            "  This is a demonstration, on a few hundred model-labelled examples. For a real model, run:\n"
            f"  python -m toolkit fit --task {name} --train YOUR_FILE"
        )


def warn_if_no_better_than_baseline(name: str, splits: Splits, result: Evaluation, is_timed: bool, steps: int) -> None:
    task = result.task
    metric = task.main_metric
    score = result.scores[metric]
    method = "doing nothing"
    trivial = 0.0
    if baseline := task.diagnostics.baseline(splits.parts["train"], result.gold):
        method, predicted = baseline
        trivial = task.score(predicted, result.gold)[metric]
    if score <= trivial < 100:
        log.warning(
            f"{name} scores {score:.1f} {metric}, no better than its trivial baseline ({method}: {trivial:.1f}). "
            + _likely_cause(len(splits.parts["train"]), is_timed, steps)
        )


def _likely_cause(records: int, is_timed: bool, steps: int) -> str:
    if steps < _FEW_STEPS and is_timed:
        return (
            f"It got only {count(steps, 'step')} in its time. Raise --minutes, or close other programs that keep the "
            "processor busy."
        )
    if steps < _FEW_STEPS:
        return f"It got only {count(steps, 'step')}. Train for more --epochs."
    if records < _FEW_RECORDS:
        return f"It had only {count(records, 'record')} to learn from. Label more."
    return "Look at the data with `check` and `convert`: a wrong column, or splits that differ, are the usual causes."
