"""The tagger's settings, what it learns from the data, and the defaults that suit that data."""

from dataclasses import dataclass, field, replace
from typing import Any

from toolkit.config.defaults import Workload, batch_for, epochs_for, situational_defaults
from toolkit.config.settings import merge, setting

_SMALL_WORDS = 150_000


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
        None, "a table of terms and their labels, in place of the model's own list", is_usual=True, prediction_only=True
    )
    patterns: Any = setting(
        None, "email,phone,iban,card,url,ip, or tables of expression and label", is_usual=True, prediction_only=True
    )
    redact: bool = setting(False, "put [LABEL] in the place of each span", is_usual=True, prediction_only=True)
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
    #: Built-in names, and pairs of an expression and its label.
    patterns: list[Any] = field(default_factory=list)
    #: The weight of a document's other mentions of a name. 0 unless they helped on the validation split.
    document_memory: float = 0.0
    #: The slope and intercept that turn a span's probability into its score. Empty leaves it as it is.
    calibration: list[float] = field(default_factory=list)


def tagging_defaults(workload: Workload, state: TaggingState, swap_spans: float) -> dict[str, Any]:
    """`swap_spans` is the share of spans that get another's words where data is scarce."""
    words = workload.words
    small = words < _SMALL_WORDS
    chosen: dict[str, Any] = {
        "init": "none" if state.every_word else "auto",
        "epochs": epochs_for(words, 5_000_000, 3, 25),
        "backbone": {"vocabulary": 3000},
        "training": {"batch_tokens": batch_for(words, 2000), "average": 0.15},
    }
    if state.every_word:
        # A word's own label is a fact about the word, so here memorizing is the point.
        chosen["epochs"] = min(chosen["epochs"], 6 + 500_000 // words)
        chosen["backbone"] = {"vocabulary": 30_000, "embedding": 64, "hidden": 64, "layers": 1, "dropout": 0.1}
        tagger: dict[str, Any] = {"hide_spelling": 0.0, "hide_word": 0.0, "miss_cost": 0.0}
        workload = replace(workload, is_self_trained=False)
    elif workload.is_pretrained:
        # It memorizes less and misses less than a new backbone, so it needs less noise and less of a push to recall.
        tagger = {
            "hide_spelling": 0.4,
            "hide_word": 0.06,
            "swap_spans": 0.4 if small else 0.0,
            "miss_cost": round(3.5 * state.novelty**2, 1),
        }
    else:
        tagger = {
            "hide_spelling": round(0.5 + 0.5 * state.novelty, 2) if workload.has_vectors else 0.2,
            "hide_word": 0.06,
            "swap_spans": swap_spans if small else 0.0,
            "adversarial": 0.08 if small else 0.0,
            "miss_cost": round(7 * state.novelty**2, 1),
        }

    chosen = merge(chosen, situational_defaults(workload))
    if workload.is_pretrained:
        chosen["epochs"] = epochs_for(words, 1_500_000, 3, 20)
        chosen["training"]["average"] = 0.3
    if workload.is_pretrained and workload.is_frozen:
        # States that no task has shaped are too raw for a linear layer. Frozen weights expect little word dropout.
        tagger |= {"own_layer": True, "hide_spelling": 0.25}
    if workload.is_self_trained:
        tagger |= {"adversarial": 0.08, "swap_spans": swap_spans}
    if workload.is_sample:
        chosen["epochs"] = 12
        tagger["adversarial"] = 0.0
    return chosen | {"tagger": tagger}
