"""`--init auto`: the shipped backbone that suits the tasks and covers the training text, or none."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from toolkit.console import log
from toolkit.model.folder import ModelFolder
from toolkit.model.shipped import BACKBONES, SHIPPED
from toolkit.text.tokenizer import Tokenizer
from toolkit.training.datamodule import TaskDataModule
from toolkit.training.job import Job
from toolkit.training.run_folder import RunFolder

_RECORDS = 500
_CHARACTERS = 2000
# A table that must spell each word from four pieces knows the script, but nothing of the language.
_LEAST_COVERAGE = 0.25


def with_chosen_backbone(folder: RunFolder[Job], data: Mapping[str, TaskDataModule]) -> Job:
    """A resumed run keeps its first choice."""
    if folder.chosen_backbone is None:
        folder.note_backbone(_choice(data) or "none")
    name = folder.chosen_backbone
    init = str(SHIPPED / name) if name in BACKBONES else None  # the whole path, as users have folders named `en`
    return replace(folder.job, run=replace(folder.job.run, init=init))


def _choice(data: Mapping[str, TaskDataModule]) -> str | None:
    """Says which, and why."""
    for name, part in data.items():
        if not part.task.defaults.suits_shipped_backbone(part.workload(has_vectors=True)):
            log.info(f"Starting from nothing: for {name} on such data, a shipped backbone isn't sure to help.")
            return None
    records = ((part, record) for part in data.values() for record in part.splits.parts["train"].sample(_RECORDS))
    texts = [text for part, record in records for text in part.task.schema.texts(record)]
    found = {name: coverage(ModelFolder(SHIPPED / name).tokenizer(), texts) for name in BACKBONES}
    best, other = sorted(found, key=found.__getitem__, reverse=True)
    if found[best] < _LEAST_COVERAGE:
        log.info(f"Starting from nothing: no shipped backbone covers more than {found[best]:.0%} of the training text.")
        return None
    log.info(
        f"Starting from the backbone {best}: its word table covers {found[best]:.0%} of the training text, and that "
        f"of {other} {found[other]:.0%}. To start from nothing, add --init none."
    )
    return best


def coverage(tokenizer: Tokenizer, texts: Iterable[str]) -> float:
    """A word counts in full if it is a row of the table, and as a share if it is several. Only letters tell."""
    words = (word for text in texts for word in tokenizer.split_words(text[:_CHARACTERS]).words)
    counts = Counter(word for word in words if word[0].isalpha())
    if not counts:
        return 0.0
    vectors, pieces = tokenizer.vectors[0].lookup(list(counts))
    return float(np.average(vectors.any(1) / np.maximum(pieces, 1), weights=list(counts.values())))
