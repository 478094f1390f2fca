"""What a run was asked to do: its config file and flags, merged and checked."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from toolkit.config.groups import (
    BackboneSettings,
    DataOptions,
    RunOptions,
    TeacherOptions,
    TeachingSettings,
    TrainingSettings,
)
from toolkit.config.settings import build, flag, merge, setting
from toolkit.data.files import read_text
from toolkit.data.term_tables import plain as plain_terms
from toolkit.errors import UserError, choices, shorten
from toolkit.model.shipped import model_folder
from toolkit.registry import TASKS, head_name, task_class, task_name
from toolkit.task import Task

Options = dict[str, Any]
_SOURCES = ("data", "train", "val", "test")
_LISTS = ("train", "val", "test", "embeddings", "text", "cloze")
_PAIRS = {"columns": "source=en,target=de", "text_columns": "text=body", "label_map": "PER=person,MISC=O"}
_TEACHER = tuple(entry.name for entry in fields(TeacherOptions))
_DATA = tuple(entry.name for entry in fields(DataOptions))
_RUN = tuple(entry.name for entry in fields(RunOptions))
#: These change no weight, so a run that starts from another model may set them anew.
FREE_SETTINGS = ("dropout", "vector_dropout")
_SHARED = ("task", "tasks", "backbone", "training", "teaching", "trainer")


@dataclass(frozen=True)
class _HeadOptions:
    task: str = setting("", "the head's task")
    weight: float = setting(1.0, "how often it is sampled, against the other heads", gt=0)
    batch_tokens: int | None = setting(None, "tokens in its batches", ge=1)


@dataclass(frozen=True)
class HeadJob:
    """`settings` holds only what was asked for, by group. The task's defaults fill in the rest."""

    kind: type[Task]
    data: DataOptions
    settings: Options
    weight: float
    batch_tokens: int | None
    teachers: TeacherOptions
    teaching: TeachingSettings

    @property
    def is_taught(self) -> bool:
        return bool(self.teachers.text or self.teachers.teacher or self.teachers.cloze)


@dataclass(frozen=True)
class Job:
    run: RunOptions
    heads: dict[str, HeadJob]
    backbone: Options
    training: Options
    trainer: Options
    #: `--init auto`. `run.init` is then empty until the training text has been read.
    chooses_backbone: bool = False

    @property
    def setting_kinds(self) -> list[type]:
        groups = [kind for head in self.heads.values() for kind in head.kind.groups().values()]
        return [RunOptions, DataOptions, TeacherOptions, *groups]

    @property
    def name(self) -> str:
        """What a new folder under runs/ is named after."""
        return "-".join(self.heads)


def recipes() -> list[str]:
    names = (file.name for file in resources.files("toolkit.configs").iterdir())
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def read_config(name: str) -> Options:
    import yaml

    if Path(name).is_file():
        text = read_text(Path(name), "utf-8")
    elif name in recipes():
        text = (resources.files("toolkit.configs") / f"{name}.yaml").read_text("utf-8")
    else:
        raise UserError(f"--config {name} is no file and no recipe. {choices(name, recipes())}")
    try:
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text)) and text.count("*") > 20:
            raise UserError(f"{name} has more than the limit of 20 YAML aliases. Write them out.")
        config = yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise UserError(f"{name} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(config, dict):
        raise UserError(f"{name} must hold settings by name, such as `epochs: 10`.")
    return config


def parse_columns(value: str, option: str = "columns") -> dict[str, str]:
    pairs = [part.partition("=") for part in value.split(",")]
    if not all(name.strip() and column.strip() for name, _, column in pairs):
        raise UserError(f"{flag(option)} is {shorten(value)}. Write it as {_PAIRS[option]}.")
    return {name.strip(): column.strip() for name, _, column in pairs}


def normalize(options: Mapping[Any, Any]) -> Options:
    """One nested shape, from dotted names, dashes, paths and a single file in place of a list."""
    nested: Options = {}
    for key, value in options.items():
        name, _, rest = str(key).partition(".")
        name = name.replace("-", "_")
        value = {rest: value} if rest else value
        if value is None:
            continue
        if name == "tasks" and isinstance(value, Mapping):
            value = {
                str(head): normalize(own) if isinstance(own, Mapping) else own or {} for head, own in value.items()
            }
        elif name == "terms":
            value = plain_terms(value)
        elif name in _PAIRS:
            value = parse_columns(value, name) if isinstance(value, str) else value
        elif name == "trainer" and isinstance(value, Mapping):
            value = {str(key).replace("-", "_"): _plain(own) for key, own in value.items()}
        elif isinstance(value, Mapping):
            value = normalize(value)
        elif name == "task":
            value = _task_names(value)
        elif name in _LISTS or (name == "teacher" and isinstance(value, list | tuple)):
            value = [_plain(item) for item in (value if isinstance(value, list | tuple) else [value])]
        nested = merge(nested, {name: _plain(value)})
    return nested


def _plain(value: Any) -> Any:
    """Paths and NumPy's numbers as Python's own strings and numbers."""
    if isinstance(value, np.generic):
        return value.item()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _task_names(value: Any) -> str:
    items = value if isinstance(value, list | tuple) else [value]
    return ",".join(task_name(item) if isinstance(item, type) else str(item) for item in items)


def with_config(flags: Mapping[str, Any]) -> Options:
    """The config file's options under the flags. A flag also displaces its rivals: --minutes a config's epochs."""
    given = normalize(flags)
    config = normalize(read_config(str(given.pop("config")))) if "config" in given else {}
    for triggers, rivals in ((("data", "train"), _SOURCES), (("epochs", "minutes"), ("epochs", "minutes"))):
        if any(name in given for name in triggers):
            config = {name: value for name, value in config.items() if name not in rivals}
    # A head's own entry outranks what the config says for all heads, and a flag outranks both.
    if isinstance(heads := config.get("tasks"), dict):
        for name, own in heads.items():
            if isinstance(own, dict):
                heads[name] = merge(own, {key: given[key] for key in own if key in given and key != "task"})
    return merge(config, given)


def plan(options: Options) -> Job:
    """Check everything that can be checked before any data is read."""
    run = build(RunOptions, {name: options[name] for name in _RUN if name in options})
    build(BackboneSettings, options.get("backbone", {}), "backbone")
    is_shaped = bool(run.embeddings or options.get("backbone", {}).keys() - FREE_SETTINGS)
    chooses_backbone = run.init in (None, "auto") and not is_shaped
    run = replace(run, init=named_model(run))
    if run.freeze and not run.init:
        raise UserError("--freeze keeps a trained backbone as it is. Name one with --init: en, multi or a folder.")
    build(TrainingSettings, options.get("training", {}), "training")
    for name in ("tasks", "trainer"):
        if not isinstance(options.get(name, {}), dict):
            raise UserError(f"{name} must hold settings by name, not {shorten(options[name])}.")
    entries = _head_entries(options, run)
    if len(entries) > 1 and (
        source := next((name for name in (*_SOURCES, "text", "teacher", "cloze") if name in options), None)
    ):
        raise UserError(
            f"With several tasks, {flag(source)} can't tell which it is for. Put it under `tasks:` in a --config."
        )
    heads = {name: _head_job(name, entry, options, len(entries) > 1) for name, entry in entries.items()}
    known = [*_RUN, *_DATA, *_TEACHER, *_SHARED, *(group for head in heads.values() for group in head.kind.groups())]
    for name, value in options.items():
        if name not in known:
            if isinstance(value, dict):
                raise UserError(f"{flag(name)}.* doesn't apply to {', '.join(heads)}. Leave it out.")
            raise UserError(f"There is no option {flag(name)}. {choices(flag(name), map(flag, known))}")
    backbone, training, trainer = (options.get(name, {}) for name in ("backbone", "training", "trainer"))
    return Job(run, heads, backbone, training, trainer, chooses_backbone)


def named_model(run: RunOptions) -> str | None:
    return None if run.init in ("auto", "none") else run.init


def has_several_devices(trainer: Mapping[str, Any]) -> bool:
    """Whether the `--trainer.*` settings ask for them. If not, a cluster's variables say nothing about this run."""
    devices = trainer.get("devices", 1)
    is_one = len(devices) == 1 if isinstance(devices, list | tuple) else str(devices) == "1"
    return not is_one or str(trainer.get("num_nodes", 1)) != "1"


def _head_entries(options: Options, run: RunOptions) -> dict[str, Options]:
    listed: dict[str, Any] = options.get("tasks", {})
    earlier = {}
    if run.init:
        folder = model_folder(run.init)
        earlier = {name: folder.config["heads"][name]["task"] for name in folder.tasks(run.trust_code)}
    asked = [name.strip() for name in options.get("task", "").split(",") if name.strip()]
    asked = list(TASKS) if asked == ["all"] else asked or list(listed) or list(earlier)[: len(earlier) == 1]
    if not asked:
        raise UserError(f"Say what to train with --task: {', '.join(TASKS)}, or several with commas.")
    entries = {}
    for name in asked:
        if not isinstance(listed.get(name, {}), dict):
            raise UserError(f"tasks.{name} must hold settings by name, such as `train: FILE`.")
        if not re.fullmatch(r"\w[\w.-]*", head_name(name)) or head_name(name) in entries:
            raise UserError(f"{name!r} can't name a head. Give each its own name, of letters, digits, - and _.")
        entries[head_name(name)] = {"task": earlier.get(name, name), **listed.get(name, {})}
    return entries


def _head_job(name: str, entry: Options, options: Options, is_joint: bool) -> HeadJob:
    own_names = [field.name for field in fields(_HeadOptions)]
    own = build(_HeadOptions, {key: entry[key] for key in own_names if key in entry}, f"tasks.{name}")
    kind = task_class(own.task)
    known = [*own_names, *_DATA, *_TEACHER, "teaching", *kind.groups()]
    if unknown := [key for key in entry if key not in known]:
        raise UserError(f"tasks.{name} has no setting {unknown[0]}. {choices(unknown[0], known)}")
    merged = merge(options, entry)
    settings = {group: merged[group] for group in kind.groups() if group in merged}
    for group, values in settings.items():
        build(kind.groups()[group], values, group)
    if "terms" not in entry and is_joint and kind.learn_terms is Task.learn_terms:
        merged.pop("terms", None)  # a list for all heads is for the taggers among them
    data = build(DataOptions, {key: merged[key] for key in _DATA if key in merged})
    teaching = build(TeachingSettings, merged.get("teaching", {}), "teaching")
    return HeadJob(kind, data, settings, own.weight, own.batch_tokens, _teacher_options(merged, is_joint), teaching)


def _teacher_options(options: Options, is_joint: bool) -> TeacherOptions:
    given = {key: options[key] for key in _TEACHER if key in options}
    if isinstance(given.get("teacher"), str):  # `pretrain` has one teacher, so `normalize` makes no list of it
        given["teacher"] = [given["teacher"]]
    asked = build(TeacherOptions, given)
    if asked.label_map and not asked.teacher:
        raise UserError("--label-map renames a teacher's labels. Add --teacher, or leave it out.")
    if asked.cloze and (asked.text or asked.teacher):
        raise UserError("--cloze can't be joined with --text or --teacher. Run one, and then the other with --init.")
    if (asked.text_columns or (asked.unit and not asked.cloze)) and not asked.text:
        raise UserError("--unit and --text-columns say how to read --text. Add --text, or leave them out.")
    if options.get("teaching") and not (asked.text or asked.teacher or asked.cloze or is_joint):
        raise UserError("--teaching.* needs --text or --teacher. Add one, or leave it out.")
    return asked
