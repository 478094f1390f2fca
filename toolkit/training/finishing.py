"""The end of `fit`. The model is saved first and scored after, so that a stop during the scoring loses nothing."""

from collections.abc import Mapping

from toolkit.config.paths import without_folders
from toolkit.console import log, shell_word
from toolkit.model.evaluation import evaluate
from toolkit.model.shipped import model_folder
from toolkit.training.advice import warn_if_no_better_than_baseline
from toolkit.training.assembly import Assembly
from toolkit.training.held_out import write_held_out
from toolkit.training.job import Job
from toolkit.training.outcome import Outcome
from toolkit.training.run_folder import RunFolder
from toolkit.training.teachers.comparison import Taught, side_by_side


def save_unscored(
    folder: RunFolder[Job], parts: Assembly, taught: Mapping[str, Taught], outcome: Outcome, signalled: bool
) -> None:
    if outcome.run.get("stopped") and folder.holds_finished_model():
        folder.tell_stopped("fit", "the earlier model, untouched")
        return
    outcome.run["heads"] = {}
    outcome.run["pretrained"] = parts.is_pretrained
    if folder.job.run.init:
        outcome.run["init"] = without_folders(folder.job.run.init)
    _keep_frozen_heads(folder.job, parts, outcome)
    for name, part in parts.data.items():
        outcome.run["heads"][name] = {
            "data": part.splits.origin,
            "records": len(part.gold or ()) if name in taught else len(part.splits.parts["train"]),
            "batch_tokens": part.batch_tokens,
        }
        if name in taught:
            outcome.run["heads"][name]["teaching"] = taught[name].facts
    outcome.run["held_out"] = write_held_out(folder.path, folder.job, parts.data)
    parts.network.write(folder.path, None, outcome.metrics, outcome.run, overwrite=True)
    if signalled:
        folder.tell_stopped("fit", "the best model so far")


def score_and_save(folder: RunFolder[Job], parts: Assembly, taught: Mapping[str, Taught], outcome: Outcome) -> None:
    """On the runtime that `load` will use, so that the scores are those that users get."""
    try:
        outcome.model, native = parts.network.fastest_model()
        outcome.summary = "\n\n".join(_score(name, folder.job, parts, taught.get(name), outcome) for name in parts.data)
    except KeyboardInterrupt:
        folder.tell_stopped("fit", "the trained model, not yet calibrated or scored")
        raise
    parts.network.write(folder.path, native, outcome.metrics, outcome.run, overwrite=True)
    path = shell_word(str(folder.path))
    log.info(f"Saved to {path}. Try it: python -m toolkit predict {path} --input FILE")


def _score(name: str, job: Job, parts: Assembly, taught: Taught | None, outcome: Outcome) -> str:
    """Calibrates and scores one head, and returns its table."""
    part = parts.data[name]
    part.task.calibrate(part.shard("val", 0, 1).records, outcome.model.predictor(name))
    split = "test" if "test" in part.splits.parts and not job.run.skip_test else "val"
    shown = "validation" if split == "val" else split
    is_agreement = part.gold is None and split in part.splits.held_out
    if is_agreement:
        shown = "agreement"
    result = evaluate(outcome.model, name, list(part.splits.parts[split]))
    outcome.metrics[name] = result.scores
    outcome.run["heads"][name]["scored_on"] = shown
    if not is_agreement:
        warn_if_no_better_than_baseline(part, result, job, outcome.run["steps"])
    tables = [result.table(f"{name}, {shown}")]
    if taught and taught.speed:
        tables.append(side_by_side(taught, outcome.model, name, result.gold, shown))
    if taught and is_agreement:
        tables.append(
            f"These scores are agreement with {taught.facts['teacher']}, on text that was held out. For accuracy, "
            "give labelled records with --test."
        )
    return "\n\n".join(tables)


def _keep_frozen_heads(job: Job, parts: Assembly, outcome: Outcome) -> None:
    """Heads that `--freeze` carries over predict as before, so their scores still hold."""
    kept = parts.network.tasks.keys() - parts.data.keys()
    if kept and job.run.init:
        earlier = model_folder(job.run.init)
        outcome.metrics |= {name: scores for name, scores in earlier.metrics().items() if name in kept}
        facts = earlier.run_facts().get("heads", {})
        outcome.run["heads"] |= {name: own for name, own in facts.items() if name in kept}
