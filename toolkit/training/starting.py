"""What a run starts from: the model of `--init` or, with `auto`, the shipped backbone that suits its text."""

from collections.abc import Mapping

from toolkit.config.groups import BackboneSettings, RunOptions
from toolkit.config.settings import Options, build, flag
from toolkit.console import log
from toolkit.data.splits import Splits
from toolkit.errors import UserError
from toolkit.model.coverage import shipped_coverage
from toolkit.model.folder import ModelFolder, model_folder
from toolkit.task import Task
from toolkit.training.options import FREE_SETTINGS, FitConfig
from toolkit.training.run_folder import RunFolder

_RECORDS = 500
# A table that must spell each word from four pieces knows the script, but nothing of the language.
_LEAST_COVERAGE = 0.25


def starting_model(run: RunOptions, backbone: Options) -> ModelFolder | None:
    """That of `--init`, once it is found to fit the `--backbone.*` settings that were asked for."""
    if not run.init:
        return None
    if run.embeddings:
        raise UserError("--init keeps its model's vectors, so --embeddings conflicts with it. Leave one out.")
    start = model_folder(run.init)
    start.require_weights()
    stored = start.backbone_settings()
    asked = build(BackboneSettings, backbone, "backbone")
    for name in backbone:
        kept = getattr(stored, name)
        if name not in FREE_SETTINGS and kept != getattr(asked, name):
            raise UserError(f"{flag('backbone.' + name)} conflicts with --init, whose model has {kept}. Leave it out.")
    return start


def new_task(name: str, config: FitConfig, start: ModelFolder | None) -> Task:
    """With what an earlier head of that name has learned from its data, such as its labels."""
    kind = config.heads[name].kind
    old = start.tasks(config.run.trust_code).get(name) if start else None
    if old is not None and type(old) is not kind:
        raise UserError(f"The head {name} of {config.run.init} does another task. Give the new one another name.")
    return kind(state=old.stored_state() if old else None)


def with_chosen_backbone(
    config: FitConfig, tasks: Mapping[str, Task], data: Mapping[str, Splits], folder: RunFolder
) -> FitConfig:
    """`--init auto` is settled once, as soon as every head has training text. A resumed run keeps that choice."""
    if not config.chooses_backbone or folder.chosen_backbone or not all("train" in own.parts for own in data.values()):
        return config
    folder.note_backbone(_choice(tasks, data) or "none")
    return folder.with_its_backbone(config)


def _choice(tasks: Mapping[str, Task], data: Mapping[str, Splits]) -> str | None:
    """Says which, and why."""
    for name, task in tasks.items():
        if task.defaults(data[name].workload(task.schema)).get("init") != "auto":
            log.info(f"Starting from nothing: for {name} on such data, a shipped backbone isn't sure to help.")
            return None
    records = ((task, record) for name, task in tasks.items() for record in data[name].parts["train"].sample(_RECORDS))
    texts = [text for task, record in records for text in task.schema.texts(record)]
    found = shipped_coverage(texts)
    best, other = found
    if found[best] < _LEAST_COVERAGE:
        log.info(f"Starting from nothing: no shipped backbone covers more than {found[best]:.0%} of the training text.")
        return None
    log.info(
        f"Starting from the backbone {best}: its word table covers {found[best]:.0%} of the training text, and that "
        f"of {other} {found[other]:.0%}. To start from nothing, add --init none."
    )
    return best
