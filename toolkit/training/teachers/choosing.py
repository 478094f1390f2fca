"""What each name given to `--teacher` stands for. No weights are loaded here."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from toolkit.console import log
from toolkit.data.hub import model_file
from toolkit.errors import UserError
from toolkit.model.folder import ModelFolder
from toolkit.model.shipped import model_folder
from toolkit.teaching.hub_models import hub_config
from toolkit.training.datamodule import TaskDataModule
from toolkit.training.job import Job
from toolkit.training.teachers.label_names import Names, label_names

# Several models correct each other's slips, and on little data each takes seconds.
_MEMBERS = 3
_FEW_WORDS = 50_000
_REMEDY = "--teacher takes a Hub model's id, or a model folder."


@dataclass
class Choice:
    """`version` changes whenever the teacher does. `head` is the one to use of a folder of ours."""

    name: str
    kind: Literal["folder", "hub", "fine-tuned", "self"]
    version: Any = None
    head: str = ""
    labels: list[str] = field(default_factory=list)
    names: Names = field(default_factory=dict)

    @property
    def is_trained_here(self) -> bool:
        return self.kind in ("fine-tuned", "self")

    def __str__(self) -> str:
        name = Path(self.name).resolve().name if Path(self.name).is_dir() else self.name
        return f"{name} (fine-tuned)" if self.kind == "fine-tuned" else name


def choose_teachers(part: TaskDataModule, job: Job) -> list[Choice]:
    head = job.heads[part.name]
    if head.teachers.teacher:
        chosen = [_named(name, part, job) for name in dict.fromkeys(head.teachers.teacher)]
    elif part.gold is not None:
        members = head.teaching.members or (_MEMBERS if part.words < _FEW_WORDS else 1)
        labels = part.teaching.labels()
        return [Choice(f"model {number + 1}", "self", number, part.name, labels) for number in range(members)]
    elif job.run.init and part.name in model_folder(job.run.init).config["heads"]:
        chosen = [_named(job.run.init, part, job)]
    else:
        example = f"--teacher {part.teaching.example}" if part.teaching.example else "--teacher MODEL"
        raise UserError(f"Nothing can label --text. Give labelled data with --train, or a teacher, as in {example}.")

    known = part.teaching.labels()
    if part.gold is None:
        scored = (record for store in part.splits.parts.values() for record in store)
        known = sorted({label for record in scored for label in part.task.schema.labels(record)})
    teachers = {choice.name: choice.labels for choice in chosen}
    names = label_names(teachers, known, head.teachers.label_map, part.gold is not None)
    for choice in chosen:
        choice.names = names[choice.name]
    return chosen


def described(chosen: list[Choice]) -> str:
    if chosen[0].kind == "self":
        return "self-training" if len(chosen) == 1 else f"self-training ({len(chosen)} models)"
    return " + ".join(map(str, chosen))


def files_version(path: Path) -> list[Any]:
    """The size and time of a file, or of each file at the top of a folder."""
    files = sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]
    return [str(path.resolve()), *([file.name, file.stat().st_size, file.stat().st_mtime_ns] for file in files)]


def _named(name: str, part: TaskDataModule, job: Job) -> Choice:
    if Path(name).is_file():
        raise UserError(f"The teacher {name} is a file. {_REMEDY}")
    config_file = model_file(name, "config.json", _REMEDY)
    if Path(name).is_dir() and _is_ours(config_file):
        return _our_model(name, part, job)
    # A Hub model's files lie in a folder that is named after their commit.
    version = files_version(Path(name)) if Path(name).is_dir() else config_file.parent.name
    teaching = part.teaching
    config = hub_config(name)
    if teaching.does_task(config) and not job.heads[part.name].teaching.fine_tune:
        return Choice(name, "hub", version, labels=teaching.hub_labels(config))

    example = f", such as {teaching.example}" if teaching.example else ""
    if not teaching.can_fine_tune or config.is_encoder_decoder:
        raise UserError(
            f"{name} ({', '.join(config.architectures or [config.model_type])}) can't be fine-tuned for {part.name}. "
            f"Give a teacher that does the task already{example}, or a model folder."
        )
    if part.gold is None:
        raise UserError(
            f"{name} must first be fine-tuned for {part.name}, and there are no labels. Give some with --train, or a "
            f"teacher that does the task already{example}."
        )
    log.info(f"  {name} will be fine-tuned on your labels first.")
    return Choice(name, "fine-tuned", version, labels=teaching.labels())


def _is_ours(config_file: Path) -> bool:
    try:
        return "format_version" in json.loads(config_file.read_bytes())
    except (ValueError, TypeError):
        raise UserError(f"{config_file} is damaged. Restore it, or give another --teacher.") from None


def _our_model(name: str, part: TaskDataModule, job: Job) -> Choice:
    if job.run.out and Path(name).resolve() == Path(job.run.out).resolve():
        raise UserError(f"--out would replace the teacher {name}. Choose another --out.")
    tasks = ModelFolder(name).tasks(job.run.trust_code)
    fitting = [head for head, task in tasks.items() if type(task) is type(part.task)]
    if part.name in fitting:
        fitting = [part.name]
    if not fitting:
        has = f"only {', '.join(tasks)}" if tasks else "no head"
        raise UserError(f"The teacher {name} has {has}, and can't teach {part.name}. Give one that does that task.")
    if len(fitting) > 1:
        raise UserError(
            f"The teacher {name} has several heads for this task: {', '.join(fitting)}. Give the new head the name of "
            "the one that should teach it, under `tasks:` in a --config."
        )
    labels = part.teaching_kind(tasks[fitting[0]]).labels()
    return Choice(name, "folder", files_version(Path(name)), fitting[0], labels)
