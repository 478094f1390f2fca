"""Settings of the reader and of its answers."""

from dataclasses import dataclass, field
from typing import Any

from toolkit.config.settings import setting


@dataclass(frozen=True)
class ReaderSettings:
    """The reader of qa."""

    hidden: int = setting(96, "width of each direction of the layer after the backbone", ge=1, le=4096)
    window: int = setting(320, "words of the context that are read at once; windows overlap by a quarter", ge=16)
    longest_answer: int = setting(30, "most words of an answer", ge=1, le=1000)
    likeness: bool = setting(False, "compare context and question by their pretrained vectors; on with --embeddings")
    other_contexts: float = setting(0.04, "share of questions trained on with a context that isn't theirs", ge=0, lt=1)
    hide_spelling: float = setting(0.5, "share of words trained on without their pieces and affixes", ge=0, le=1)
    hide_word: float = setting(0.1, "share of words trained on by their shape alone", ge=0, le=1)


@dataclass(frozen=True)
class AnswerSettings:
    """The answers of qa."""

    n_best: int = setting(1, "outputs to give; all but the best go under `alternatives`", is_usual=True, ge=1, le=1000)
    documents: Any = setting(
        None,
        "answer from these text files and folders, rather than from a context",
        is_usual=True,
        prediction_only=True,
    )
    passages: int = setting(10, "with --documents, the most passages to read for a question", ge=1, le=100)


@dataclass(frozen=True)
class QaSettings:
    reader: ReaderSettings
    answers: AnswerSettings


@dataclass
class QaState:
    #: The margin under which the reader says "no answer". None where every training question had one.
    threshold: float | None = None
    #: Platt scaling of an answer's probability, and of the probability of "no answer". Empty for none.
    calibration: list[float] = field(default_factory=list)
    no_answer_calibration: list[float] = field(default_factory=list)
