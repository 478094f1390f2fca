"""What `pretrain` was asked to do."""

from dataclasses import dataclass, fields, replace
from typing import ClassVar

from toolkit.config.groups import BackboneSettings, RunOptions, TrainingSettings
from toolkit.config.settings import Options, build, flag, setting
from toolkit.errors import UserError, choices
from toolkit.training.options import named_model

#: The options of a `fit` run that `pretrain` has too.
RUN_OPTIONS = ("out", "overwrite", "resume", "epochs", "minutes", "embeddings", "embeddings_limit", "init", "seed")


@dataclass(frozen=True)
class TextOptions:
    """The text, and who teaches it."""

    text: list[str] = setting(
        [], "text files with one paragraph a line, folders of them, or hf:ID", is_usual=True, is_path=True
    )
    encoding: str = setting("utf-8", "the files' encoding")
    columns: dict[str, str] = setting({}, "the column of an hf:ID that holds the text: text=body")
    teacher: str | None = setting(
        None, "a Hub encoder to imitate; without one, masked words alone are learned", is_usual=True, is_path=True
    )
    sentence_teacher: str | None = setting(
        None, "a Hub sentence encoder whose vectors the pooled vector learns", is_usual=True, is_path=True
    )

    @property
    def is_taught(self) -> bool:
        return bool(self.teacher or self.sentence_teacher)


@dataclass(frozen=True)
class PretrainingSettings:
    """What the backbone is trained to do."""

    words: int | None = setting(None, "train on a random sample of about this many words of the text", ge=1000)
    file_power: float = setting(1.0, "a file's share of that sample is its size to this power", ge=0, le=1)
    prefer_names: float = setting(0.0, "how much that sample favours passages with names and rare words", ge=0, le=4)
    name_weight: float = setting(1.0, "weight of those words and their neighbours in the teacher's loss", ge=1)
    table_teacher: str | None = setting(
        None, "the Hub encoder that makes the word table; by default --teacher", is_path=True
    )
    table_width: int = setting(128, "numbers of 4 bits in each row of the word table", ge=2, le=1024)
    layers: list[int] = setting([], "the teacher's layers to imitate; by default at 1/2, 2/3 and 5/6 of its depth")
    components: int = setting(256, "principal components kept of those layers' states", ge=1, le=4096)
    mask: float = setting(0.08, "share of words that are masked but for their shape; 0.15 with no teacher", ge=0, lt=1)
    mask_weight: float = setting(0.02, "weight of the masked-word loss, beside the teacher's", ge=0)
    sentence_weight: float = setting(1.0, "weight of the sentence teacher's loss", gt=0)
    hide_spelling: float = setting(0.25, "share of words trained on without their pieces and affixes", ge=0, le=1)
    recase: float = setting(0.06, "share of examples trained on in lower case, capitals or Title Case", ge=0, le=1)
    workers: int | None = setting(None, "processes that make batches; by default none on a CPU", ge=0, le=64)


@dataclass(frozen=True)
class PretrainConfig:
    """The groups hold only what was asked for. Defaults that suit the text fill in the rest."""

    name: ClassVar[str] = "backbone"
    run: RunOptions
    source: TextOptions
    backbone: Options
    training: Options
    pretraining: Options
    trainer: Options

    @property
    def setting_kinds(self) -> list[type]:
        return [RunOptions, TextOptions, PretrainingSettings]


_GROUPS = {"backbone": BackboneSettings, "training": TrainingSettings, "pretraining": PretrainingSettings}


def resolve(options: Options) -> PretrainConfig:
    """Check everything that can be checked before any text is read."""
    text_options = [entry.name for entry in fields(TextOptions)]
    known = [*RUN_OPTIONS, *text_options, *_GROUPS, "trainer"]
    for name in options:
        if name not in known:
            raise UserError(f"pretrain has no option {flag(name)}. {choices(flag(name), map(flag, known))}")
    for name, kind in _GROUPS.items():
        build(kind, options.get(name, {}), name)
    run = build(RunOptions, {name: options[name] for name in RUN_OPTIONS if name in options})
    run = replace(run, init=named_model(run))
    source = build(TextOptions, {name: options[name] for name in text_options if name in options})
    if not source.text:
        raise UserError("Say what to learn from with --text FILE..., a folder, or hf:ID.")
    if not run.out:
        raise UserError("Say where the backbone goes with --out DIR.")
    groups = {name: options.get(name, {}) for name in (*_GROUPS, "trainer")}
    return PretrainConfig(run, source, **groups)
