"""What each name given to `--teacher` stands for, and the user's names for its labels. No weights are loaded here."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import torch

from toolkit.config.groups import DataOptions, DistillationSettings, RunOptions, TeacherOptions
from toolkit.console import log
from toolkit.data.splits import Splits
from toolkit.data.store import Store
from toolkit.distillation.hub_models import hub_config
from toolkit.distillation.labeller import Distillation
from toolkit.errors import UserError, choices
from toolkit.io.hub import model_file
from toolkit.model.folder import SHIPPED_MODELS, model_folder, model_path
from toolkit.task import HasLabels, Task

#: The user's name for each of a teacher's labels, or None for one that is dropped.
Names = dict[str, str | None]
_DROPPED = "O"
# Several models correct each other's slips, and on little data each takes seconds.
_MEMBERS = 3
# With less time, one model that finishes its training teaches better than several that are cut short.
_SECONDS_FOR_MEMBERS = 600
_FEW_WORDS = 50_000
_REMEDY = "--teacher takes a Hub model's id, a model folder, or a URL that begins with http."


def label_names(
    teachers: Mapping[str, Sequence[str]], users: Sequence[str], given: Mapping[str, str], has_gold: bool
) -> dict[str, Names]:
    """For each teacher. `users` are the labels of the user's data, which without `has_gold` is only for scoring."""
    theirs = sorted({label for labels in teachers.values() for label in labels})
    for label in given:
        if not theirs:
            raise UserError("This teacher has no labels of its own for --label-map to rename. Leave it out.")
        if label not in theirs:
            raise UserError(f"--label-map names {label}, and the teacher has no such label. {choices(label, theirs)}")

    spelled = {label.casefold(): label for label in users}
    names: Names = {}
    for label in theirs:
        wanted = given.get(label, label)
        if label in given and wanted == _DROPPED:
            names[label] = None
        else:
            names[label] = wanted if wanted in users else spelled.get(wanted.casefold(), wanted)
    if recased := [f"{label}={name}" for label, name in names.items() if label not in given and name != label]:
        log.info(f"  The teacher's labels differ from yours in case, and are read as {','.join(recased)}.")

    if users and theirs:
        _settle_differences(names, users, given, has_gold, " and ".join(teachers))
    if theirs and not any(names.values()):
        raise UserError("--label-map leaves the teacher no label. Keep at least one.")
    return {teacher: {label: names[label] for label in labels} for teacher, labels in teachers.items()}


def _settle_differences(
    names: Names, users: Sequence[str], given: Mapping[str, str], has_gold: bool, teacher: str
) -> None:
    extra = [label for label, name in names.items() if name and name not in users and label not in given]
    missing = [label for label in users if label not in names.values()]
    if extra and missing:
        raise UserError(
            f"The labels of {teacher} differ from yours. Only it has {', '.join(extra)}, and only you have "
            f"{', '.join(missing)}. Say which is which, with O to drop one: --label-map "
            f"{','.join([*(f'{label}={name}' for label, name in given.items()), _guess(extra, missing)])}"
        )
    if extra:
        kept = ",".join(f"{label}={label if has_gold else _DROPPED}" for label in extra)
        fate, remedy = ("dropped", "keep") if has_gold else ("kept", "drop")
        log.warning(
            f"{teacher} has labels that your data lacks, and they are {fate}: {', '.join(extra)}. "
            f"To {remedy} them: --label-map {kept}"
        )
        if has_gold:  # the labelled records would contradict every one of them
            names.update(dict.fromkeys(extra))
    if missing:
        log.warning(
            f"{teacher} lacks your labels {', '.join(missing)}, so its text will teach that there are none. "
            "Add a model of yours that has them as another --teacher, or use --teaching.fine-tune."
        )
    if unknown := [name for label, name in names.items() if name and name not in users and label in given]:
        log.warning(f"--label-map gives labels that your data lacks: {', '.join(unknown)}.")


def _guess(extra: Sequence[str], missing: Sequence[str]) -> str:
    """A map to start from, which pairs names that begin alike."""
    by_opening = {label[:3].casefold(): label for label in missing}
    return ",".join(f"{label}={by_opening.get(label[:3].casefold(), _DROPPED)}" for label in extra)


@dataclass(frozen=True)
class Student:
    """One head, as far as its teachers need to know it."""

    name: str
    distillation: Distillation[Any]
    splits: Splits
    data: DataOptions
    teachers: TeacherOptions
    settings: DistillationSettings
    run: RunOptions
    device: torch.device
    #: What else a teacher that is trained in this run depends on: any such one, and one of self-training.
    task_settings: Mapping[str, Any]
    recipe: list[Any]
    #: Trains a model on the labels alone, as the student would be: from its number, its seconds and its folder.
    train_like_it: Callable[[int, float | None, Path], None]

    @property
    def task(self) -> Task:
        task: Task = self.distillation.task
        return task

    @property
    def gold(self) -> Store:
        assert self.splits.gold is not None
        return self.splits.gold

    @property
    def scored_split(self) -> Store | None:
        """The records that it will be scored on, if the user labelled those."""
        has_test = "test" in self.splits.parts or self.data.test_fraction
        return self.splits.parts.get("test" if has_test and not self.run.skip_test else "val")

    @property
    def has_earlier_head(self) -> bool:
        return bool(self.run.init and self.name in model_folder(self.run.init).config["heads"])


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


def choose_teachers(student: Student, seconds: float | None) -> list[Choice]:
    """`seconds` is the teachers' time."""
    splits = student.splits
    init = student.run.init
    if student.teachers.teacher:
        chosen = [_named(name, student) for name in dict.fromkeys(student.teachers.teacher)]
    elif splits.gold is not None:
        is_small = splits.workload(student.task.schema).words < _FEW_WORDS
        has_time = seconds is None or seconds >= _SECONDS_FOR_MEMBERS
        members = student.settings.members or (_MEMBERS if is_small and has_time else 1)
        labels = _labels_of(student.task)
        return [Choice(f"model {number + 1}", "self", number, student.name, labels) for number in range(members)]
    elif init and student.has_earlier_head:
        chosen = [_named(init, student)]
    else:
        example = student.distillation.example or "MODEL"
        raise UserError(
            f"Nothing can label --text. Give labelled data with --train, or a teacher, as in --teacher {example}."
        )

    known = _labels_of(student.task)
    if splits.gold is None:
        scored = (record for store in splits.parts.values() for record in store)
        known = sorted({label for record in scored for label in student.task.schema.labels(record)})
    teachers = {choice.name: choice.labels for choice in chosen}
    names = label_names(teachers, known, student.teachers.label_map, splits.gold is not None)
    for choice in chosen:
        choice.names = names[choice.name]
    return chosen


def _labels_of(task: Task) -> list[str]:
    return task.label_names() if isinstance(task, HasLabels) else []


def described(chosen: list[Choice]) -> str:
    if chosen[0].kind == "self":
        return "self-training" if len(chosen) == 1 else f"self-training ({len(chosen)} models)"
    return " + ".join(map(str, chosen))


def files_version(path: Path) -> list[Any]:
    """The size and time of a file, or of each file at the top of a folder."""
    files = sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]
    return [str(path.resolve()), *([file.name, file.stat().st_size, file.stat().st_mtime_ns] for file in files)]


def _named(name: str, student: Student) -> Choice:
    if Path(name).is_file():
        raise UserError(f"The teacher {name} is a file. {_REMEDY}")
    if name.startswith("hf:") or (name in SHIPPED_MODELS and not Path(name).is_dir()):
        return _our_model(name, student)
    config_file = model_file(name, "config.json", _REMEDY)
    if Path(name).is_dir() and _is_ours(config_file):
        return _our_model(name, student)
    # A Hub model's files lie in a folder that is named after their commit.
    version = files_version(Path(name)) if Path(name).is_dir() else config_file.parent.name
    distillation = student.distillation
    config = hub_config(name)
    if distillation.does_task(config) and not student.settings.fine_tune:
        return Choice(name, "hub", version, labels=distillation.hub_labels(config))

    example = f", such as {distillation.example}" if distillation.example else ""
    if not distillation.can_fine_tune or config.is_encoder_decoder:
        raise UserError(
            f"{name} ({', '.join(config.architectures or [config.model_type])}) can't be fine-tuned for "
            f"{student.name}. Give a teacher that does the task already{example}, or a model folder."
        )
    if student.splits.gold is None:
        raise UserError(
            f"{name} must first be fine-tuned for {student.name}, and there are no labels. Give some with --train, "
            f"or a teacher that does the task already{example}."
        )
    log.info(f"  {name} will be fine-tuned on your labels first.")
    return Choice(name, "fine-tuned", version, labels=_labels_of(student.task))


def _is_ours(config_file: Path) -> bool:
    try:
        return "format_version" in json.loads(config_file.read_bytes())
    except (ValueError, TypeError):
        raise UserError(f"{config_file} is damaged. Restore it, or give another --teacher.") from None


def _our_model(name: str, student: Student) -> Choice:
    if student.run.out and Path(name).resolve() == Path(student.run.out).resolve():
        raise UserError(f"--out would replace the teacher {name}. Choose another --out.")
    tasks = model_folder(name).tasks(student.run.trust_code)
    fitting = [head for head, task in tasks.items() if type(task) is type(student.task)]
    if student.name in fitting:
        fitting = [student.name]
    if not fitting:
        has = f"only {', '.join(tasks)}" if tasks else "no head"
        raise UserError(f"The teacher {name} has {has}, and can't teach {student.name}. Give one that does that task.")
    if len(fitting) > 1:
        raise UserError(
            f"The teacher {name} has several heads for this task: {', '.join(fitting)}. Give the new head the name of "
            "the one that should teach it, under `tasks:` in a --config."
        )
    labels = _labels_of(tasks[fitting[0]])
    return Choice(name, "folder", files_version(model_path(name)), fitting[0], labels)
