"""Settings of the reader and of its answers."""

from dataclasses import dataclass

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

    n_best: int = setting(1, "outputs to give; all but the best go under `alternatives`", ge=1, le=1000)


@dataclass(frozen=True)
class QaSettings:
    reader: ReaderSettings
    answers: AnswerSettings


@dataclass
class QaState:
    #: The margin under which the reader says "no answer". None where every training question had one.
    threshold: float | None = None
