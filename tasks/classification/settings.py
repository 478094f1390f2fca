"""The classifier's settings, and what it learns from the data."""

from dataclasses import dataclass, field

from toolkit.config.settings import setting

MOST_LABELS = 10_000


@dataclass(frozen=True)
class ClassifierSettings:
    """The classifier."""

    scale: float = setting(12.0, "what the cosine of a text and a class is multiplied by", gt=0, le=100)
    balance: float = setting(0.5, "0 favours classes as often as they occur, and 1 all alike", ge=0, le=1)
    hide_spelling: float = setting(0.1, "share of words trained on without their pieces and affixes", ge=0, le=1)
    hide_word: float = setting(0.1, "share of words trained on by their shape alone", ge=0, le=1)


@dataclass(frozen=True)
class ChoiceSettings:
    """The labels that a classifier gives."""

    n_best: int = setting(
        1, "outputs to give; all but the best go under `alternatives`", is_usual=True, ge=1, le=MOST_LABELS
    )


@dataclass(frozen=True)
class ClassificationSettings:
    classifier: ClassifierSettings
    choices: ChoiceSettings


@dataclass
class ClassificationState:
    labels: list[str] = field(default_factory=list)
    #: The share of the training records that has each label.
    shares: list[float] = field(default_factory=list)
    #: Whether a text may have any number of labels, and whether that may be none.
    is_multi_label: bool = False
    may_have_none: bool = False
    #: One label a text: of so many training texts, each left out of its class's first mean, so many were still right.
    left_out: int = 0
    left_out_right: int = 0
    #: One label a text: what the logits are divided by.
    temperature: float = 1.0
    #: Several: Platt scaling of each label's probability, and the score from which each is given.
    calibration: list[float] = field(default_factory=list)
    thresholds: list[float] = field(default_factory=list)
    #: The cosine with the nearest class at which a text is half believed to be of the training data's kind, and how
    #: gradually that belief falls. Empty believes every text.
    familiarity: list[float] = field(default_factory=list)
