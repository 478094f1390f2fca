"""Looking for labels that a model doesn't know yet. It has no doubts about those, so the backbone's vectors lead."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from warnings import catch_warnings

import numpy as np

from toolkit.io.rows import Record
from toolkit.model.coverage import sentence_encoder
from toolkit.task import HasLabels, Task

#: A label is rare while fewer labelled records have it.
RARE = 10
_LEAST_SHARE = 0.25
# Of the exploring, the share that follows what is known of a label. The rest covers the whole text.
_AIMED_SHARE = 0.3


class Lacking(NamedTuple):
    """For each unknown or rare label, its description and the texts that have it. `share` of a batch looks for them."""

    hints: list[list[str]]
    share: float


def lacking_labels(task: Task, wanted: Mapping[str, str], labelled: Sequence[Record]) -> Lacking | None:
    """`wanted` has labels with their descriptions. With no labelled records, those that the model has aren't rare."""
    if not isinstance(task, HasLabels):
        return None
    known = {label.casefold() for label in task.label_names()}
    descriptions = {label.casefold(): own for label, own in wanted.items()} or dict.fromkeys(sorted(known), "")
    texts: dict[str, list[str]] = {label: [] for label in descriptions}
    for record in labelled:
        for label in {label.casefold() for label in task.schema.labels(record)} & texts.keys():
            texts[label].append(record["text"])
    lacking = [label for label in texts if label not in known or (labelled and len(texts[label]) < RARE)]
    hints = [[f"{label.replace('_', ' ')} {descriptions[label]}", *texts[label]] for label in lacking]
    return Lacking(hints, max(len(lacking) / len(texts), _LEAST_SHARE)) if lacking else None


def explored(texts: list[str], lacking: Lacking, number: int) -> list[int]:
    """The texts nearest to what is known of each label, and the most typical of each cluster, the largest first."""
    from scipy.cluster.vq import kmeans2  # only now, since predicting needs no SciPy

    number = min(number, len(texts))
    if not number:
        return []
    embed = sentence_encoder(texts).embed
    vectors = _unit(embed(texts))  # (N, W)
    aims = _unit(np.stack([_unit(embed(hints)).mean(0) for hints in lacking.hints]))
    aimed = int(_AIMED_SHARE * number)
    with catch_warnings(action="ignore"):  # of an empty cluster, which does no harm
        centres, members = kmeans2(vectors, number - aimed, minit="points", seed=0)
    centres = centres[np.argsort(-np.bincount(members, minlength=len(centres)), kind="stable")]

    # The two kinds take turns, so that any beginning of the batch has both.
    places = np.concatenate([np.linspace(0, 1, aimed), np.linspace(0, 1, len(centres))])
    targets = np.concatenate([aims[np.arange(aimed) % len(aims)], centres])[np.argsort(places, kind="stable")]
    chosen: list[int] = []
    for likeness in targets @ vectors.T:
        likeness[chosen] = -np.inf
        chosen.append(int(likeness.argmax()))
    return chosen


def _unit(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9))
