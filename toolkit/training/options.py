"""What `fit` was asked to do: its config file and flags, merged and checked once."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from importlib import resources
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from toolkit.config.defaults import Workload
from toolkit.config.groups import (
    BackboneSettings,
    DataOptions,
    DistillationSettings,
    RunOptions,
    TeacherOptions,
    TrainingSettings,
)
from toolkit.config.settings import PAIR_OPTIONS, Options, build, flag, merge, parse_pairs, setting
from toolkit.errors import UserError, choices, shorten
from toolkit.io.files import read_text
from toolkit.io.in_memory import is_in_memory, write_json_lines
from toolkit.io.label_lists import as_pairs
from toolkit.io.pattern_tables import plain_patterns
from toolkit.io.sources import SPLITS
from toolkit.io.term_tables import plain as plain_terms
from toolkit.model.folder import ModelFolder, file_checksum, model_folder
from toolkit.model.migrate import upgraded_settings
from toolkit.registry import TASKS, head_name, task_class, task_name
from toolkit.task import HasLabels, TakesLabels, TakesTerms, Task

_SOURCES = ("data", "train", "val", "test")
_LISTS = ("train", "val", "test", "embeddings", "text", "cloze")
_TEACHER = tuple(entry.name for entry in fields(TeacherOptions))
_DATA = tuple(entry.name for entry in fields(DataOptions))
_RUN = tuple(entry.name for entry in fields(RunOptions))
#: These change no weight, so a run that starts from another model may set them anew.
FREE_SETTINGS = ("dropout", "vector_dropout")
# A score on fewer records is too noisy to choose between weights that all learned from a teacher, or from pretraining.
_LITTLE_VALIDATION = 200
_SHARED = ("task", "tasks", "backbone", "training", "teaching", "trainer")


@dataclass(frozen=True)
class _HeadOptions:
    task: str = setting("", "the head's task")
    weight: float = setting(1.0, "how often it is sampled, against the other heads", gt=0)
    batch_tokens: int | None = setting(None, "tokens in its batches", ge=1)


@dataclass(frozen=True)
class HeadConfig:
    """`settings` are the task's, by group."""

    kind: type[Task]
    data: DataOptions
    settings: Options
    weight: float
    batch_tokens: int | None
    teachers: TeacherOptions
    distillation: DistillationSettings
    #: These two come with the defaults.
    usual_epochs: int = 0
    keeps_last_weights: bool = False

    @property
    def is_taught(self) -> bool:
        return bool(self.teachers.text or self.teachers.teacher or self.teachers.cloze)


@dataclass(frozen=True)
class FitConfig:
    """The groups hold only what was asked for, until `with_defaults` fills in what suits the data."""

    run: RunOptions
    heads: dict[str, HeadConfig]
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
        elif name == "patterns":
            value = plain_patterns(value)
        elif name == "labels":
            value = as_pairs(value)
        elif name in PAIR_OPTIONS:
            value = parse_pairs(value, name) if isinstance(value, str) else value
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
    config = upgraded_settings(normalize(read_config(str(given.pop("config"))))) if "config" in given else {}
    for triggers, rivals in ((("data", "train"), _SOURCES), (("epochs", "minutes"), ("epochs", "minutes"))):
        if any(name in given for name in triggers):
            config = {name: value for name, value in config.items() if name not in rivals}
    # A head's own entry outranks what the config says for all heads, and a flag outranks both.
    if isinstance(heads := config.get("tasks"), dict):
        for name, own in heads.items():
            if isinstance(own, dict):
                heads[name] = merge(own, {key: given[key] for key in own if key in given and key != "task"})
    return merge(config, given)


def resolve(options: Options) -> FitConfig:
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
    heads = {name: _head_config(name, entry, options, len(entries) > 1) for name, entry in entries.items()}
    known = [*_RUN, *_DATA, *_TEACHER, *_SHARED, *(group for head in heads.values() for group in head.kind.groups())]
    for name, value in options.items():
        if name not in known:
            if isinstance(value, dict):
                raise UserError(f"{flag(name)}.* doesn't apply to {', '.join(heads)}. Leave it out.")
            raise UserError(f"There is no option {flag(name)}. {choices(flag(name), map(flag, known))}")
    backbone, training, trainer = (options.get(name, {}) for name in ("backbone", "training", "trainer"))
    return FitConfig(run, heads, backbone, training, trainer, chooses_backbone)


def with_defaults(
    config: FitConfig, tasks: Mapping[str, Task], workloads: Mapping[str, Workload], start: ModelFolder | None
) -> FitConfig:
    """The one place where defaults are merged. They stand under an earlier model's settings, and those under flags."""
    is_pretrained = bool(start and start.is_pretrained)
    situation: Options = {
        "has_vectors": bool(config.run.embeddings or (start and start.config["vectors"])),
        "is_pretrained": is_pretrained,
        "is_frozen": config.run.freeze,
        "is_shared": len(tasks) > 1,
        "is_timed": config.run.minutes is not None,
    }
    defaults = {name: task.defaults(replace(workloads[name], **situation)) for name, task in tasks.items()}
    earlier = start.tasks(config.run.trust_code) if start else {}

    backbone, training = _shared_defaults(list(defaults.values()))
    if start:  # it keeps its shape, but one fresh from pretraining has the little dropout that suits endless text
        dropout = {name: backbone.get(name, getattr(BackboneSettings, name)) for name in FREE_SETTINGS}
        backbone = dropout if is_pretrained and not earlier else {}

    heads = {}
    for name, head in config.heads.items():
        own = defaults[name]
        inherited = asdict(earlier[name].settings) if name in earlier else {}
        batch_tokens = merge(own.get("training", {}), config.training).get("batch_tokens")
        has_little_validation = workloads[name].validation_records < _LITTLE_VALIDATION
        heads[name] = replace(
            head,
            settings=merge(own, inherited, head.settings),
            batch_tokens=head.batch_tokens or (batch_tokens and int(batch_tokens)),
            usual_epochs=own.get("epochs", 10),
            keeps_last_weights=has_little_validation and (is_pretrained or head.is_taught),
        )
    return replace(config, heads=heads, backbone=backbone | config.backbone, training=training | config.training)


def _shared_defaults(defaults: list[Options]) -> tuple[Options, Options]:
    """With several tasks, the backbone is as large as any of them wants, and dropout and the learning rate as low."""

    def shared(group: str, usual: object, pick: Callable[..., Any]) -> Options:
        chosen = {}
        for name in {name for own in defaults for name in own.get(group, {})} - {"batch_tokens"}:
            wanted = [own.get(group, {}).get(name, getattr(usual, name)) for own in defaults]
            chosen[name] = min(wanted) if name in FREE_SETTINGS else pick(wanted)
        return chosen

    backbone = shared("backbone", BackboneSettings(), max)
    # Distinct words grow about as the root of a text's size, so this keeps pieces as long as each task has them alone.
    backbone["vocabulary"] = round(backbone.get("vocabulary", BackboneSettings.vocabulary) * len(defaults) ** 0.5)
    return backbone, shared("training", TrainingSettings(), min)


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


def _head_config(name: str, entry: Options, options: Options, is_joint: bool) -> HeadConfig:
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
    for option, ability in (("terms", TakesTerms), ("patterns", TakesTerms), ("labels", HasLabels)):
        if option in merged and not issubclass(kind, ability):
            if option in entry or not is_joint:  # one that is given for all heads is for those that take it
                raise UserError(f"{flag(option)} doesn't apply to {name}. Leave it out.")
            del merged[option]
    teachers = _teacher_options(merged, is_joint)
    if "labels" in merged and not (issubclass(kind, TakesLabels) or teachers.has_language_model):
        if "labels" in entry or not is_joint:
            raise UserError(f"For {name}, --labels tells a language model what to find. Give its URL to --teacher.")
        del merged["labels"]
    if "labels" in merged and not merged.keys() & {"text", "train", "data"}:
        raise UserError(
            "--labels needs something to learn from. Add labelled data with --train, or inputs with --text."
        )
    data = build(DataOptions, {key: merged[key] for key in _DATA if key in merged})
    distillation = build(DistillationSettings, merged.get("teaching", {}), "teaching")
    _check_language_model(teachers, distillation, is_joint)
    return HeadConfig(kind, data, settings, own.weight, own.batch_tokens, teachers, distillation)


def _check_language_model(asked: TeacherOptions, settings: DistillationSettings, is_joint: bool) -> None:
    if not asked.has_language_model:
        if (settings.model or settings.max_requests) and not is_joint:
            raise UserError(
                "--teaching.model and .max-requests go with a URL, as in --teacher http://localhost:11434/v1."
            )
        return
    if len(asked.teacher) > 1 or asked.label_map:
        raise UserError("A language model teaches alone, with the names of --labels. Give it as the only --teacher.")
    if not re.fullmatch(r"https?://(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?(?:/[^\s?#]*)?", asked.teacher[0]):
        raise UserError(  # without the URL, which may hold a secret
            "--teacher takes a plain URL, such as http://localhost:11434/v1. A key goes in OPENAI_API_KEY, since "
            "the options are stored."
        )
    if not settings.model:
        raise UserError("Name the server's model with --teaching.model NAME.")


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


def as_files(options: Mapping[str, Any], folder: Path, written: list[Path]) -> dict[str, Any]:
    """The options, with a file in place of each such split. The same data gets the same file, noted in `written`."""
    changed = dict(options)
    for name in (*SPLITS, "text"):
        if is_in_memory(options.get(name)):
            draft = write_json_lines(options[name], folder / f"{uuid4().hex}.partial")
            file = draft.replace(folder / f"{name}-in-memory-{file_checksum(draft)[:12]}.jsonl")
            written.append(file)
            changed[name] = file
            changed.setdefault("images", Path.cwd())  # or their paths would be taken as relative to that file
    if isinstance(heads := options.get("tasks"), Mapping):
        changed["tasks"] = {
            name: as_files(own, folder, written) if isinstance(own, Mapping) else own for name, own in heads.items()
        }
    return changed
