"""What `fit` tells its user about the data before training, and about the model after."""

from toolkit.console import count, log
from toolkit.data.findings import findings, survey
from toolkit.model.evaluation import Evaluation
from toolkit.training.datamodule import TaskDataModule
from toolkit.training.job import Job

_FEW_STEPS = 200
_FEW_RECORDS = 500


def introduce(part: TaskDataModule) -> None:
    splits = part.splits
    sizes = [
        f"{len(store):,} {split}{' (held out)' if split in splits.held_out else ''}"
        for split, store in splits.parts.items()
    ]
    log.info(f"{part.name}: {', '.join(sizes)}, from {splits.origin}")
    for line in part.task.schema.introduce(splits.parts["train"].take([0])[0], part.task.state):
        log.info(f"  {line}")
    for finding in findings(part.task, {split: survey(part.task, store) for split, store in splits.parts.items()}):
        if finding.severity == "serious":
            log.warning(f"{finding.problem} The first is at {finding.place}. {finding.remedy}")
    if splits.is_sample:
        log.info(
            "  This is a demonstration, on a few hundred model-labelled examples. For a real model, run:\n"
            f"  python -m toolkit fit --task {part.name} --train YOUR_FILE"
        )


def warn_if_no_better_than_baseline(part: TaskDataModule, result: Evaluation, job: Job, steps: int) -> None:
    task = part.task
    metric = task.main_metric
    score = result.scores[metric]
    name = "doing nothing"
    trivial = 0.0
    if baseline := task.diagnostics.baseline(part.splits.parts["train"], result.gold):
        name, predicted = baseline
        trivial = task.score(predicted, result.gold)[metric]
    if score <= trivial < 100:
        log.warning(
            f"{part.name} scores {score:.1f} {metric}, no better than its trivial baseline ({name}: {trivial:.1f}). "
            + _likely_cause(part, job, steps)
        )


def _likely_cause(part: TaskDataModule, job: Job, steps: int) -> str:
    records = len(part.splits.parts["train"])
    if steps < _FEW_STEPS and job.run.minutes:
        return (
            f"It got only {count(steps, 'step')} in its time. Raise --minutes, or close other programs that keep the "
            "processor busy."
        )
    if steps < _FEW_STEPS:
        return f"It got only {count(steps, 'step')}. Train for more --epochs."
    if records < _FEW_RECORDS:
        return f"It had only {count(records, 'record')} to learn from. Label more."
    return "Look at the data with `check` and `convert`: a wrong column, or splits that differ, are the usual causes."
