"""The tagger's settings, and what it learns from the data."""

from dataclasses import dataclass, field
from typing import Any

from toolkit.config.settings import setting


@dataclass(frozen=True)
class TaggerSettings:
    """The CRF tagger of ner and sentiment."""

    hide_spelling: float = setting(0.5, "share of words trained on without their pieces and affixes", ge=0, le=1)
    hide_word: float = setting(0.1, "share of words trained on by their shape alone", ge=0, le=1)
    swap_spans: float = setting(0.0, "share of spans trained on with another span's words", ge=0, le=1)
    blend_names: float = setting(0.0, "share of spans trained on with a newly coined name", ge=0, le=1)
    recase: float = setting(0.0, "share of sentences trained on in lower case, capitals or Title Case", ge=0, le=1)
    adversarial: float = setting(0.0, "size of the worst-case noise on the input; doubles a step's cost", ge=0, le=1)
    miss_cost: float = setting(1.0, "extra cost of missing a span's word; more gives more recall", ge=0, le=20)
    term_dropout: float = setting(0.3, "share of the matches of --terms that are hidden in training", ge=0, le=1)
    own_layer: bool = setting(False, "give the head a recurrent layer of its own, as a frozen backbone needs")
    max_levels: int = setting(6, "most levels of nested spans to learn; 1 keeps to the outermost", ge=1, le=16)


@dataclass(frozen=True)
class SpanSettings:
    """The taggers' options in prediction."""

    terms: Any = setting(
        None, "a table of terms and their labels, in place of the model's own list", prediction_only=True
    )
    document_memory: float | None = setting(
        None, "how much a name's other mentions in its document count: 0 for not at all, 2.5 as usual", ge=0, le=20
    )


@dataclass(frozen=True)
class TaggingSettings:
    tagger: TaggerSettings
    spans: SpanSettings


@dataclass
class TaggingState:
    labels: list[str] = field(default_factory=list)
    #: The share of spans that occur once, which estimates the share of new ones to come (Good 1953).
    novelty: float = 0.0
    #: Whether nearly every word has a label of its own, as in a sentiment treebank.
    every_word: bool = False
    #: How deep spans nest in the training data. 1 is flat.
    levels: int = 1
    #: Whether its spans also cross, or have the same edges and two labels.
    tangled: bool = False
    #: The term list, with a term, a tab and a label on each line, and the labels that the head has a feature for.
    terms_tsv: str = ""
    term_labels: list[str] = field(default_factory=list)
    #: The weight of a document's other mentions of a name. 0 unless they helped on the validation split.
    document_memory: float = 0.0
    #: The slope and intercept that turn a span's probability into its score. Empty leaves it as it is.
    calibration: list[float] = field(default_factory=list)
