"""The backbone that pretraining starts from, and the settings that suit the text."""

from typing import Any

import numpy as np

from toolkit.config.defaults import epochs_for
from toolkit.config.groups import BackboneSettings
from toolkit.config.settings import build, merge
from toolkit.console import log
from toolkit.data.embeddings import load_vectors
from toolkit.errors import UserError
from toolkit.model.backbone import Backbone
from toolkit.text.tokenizer import Tokenizer, count_words
from toolkit.text.vectors import Vectors
from toolkit.training.assembly import reconfigured
from toolkit.training.pretraining.corpus import Corpus
from toolkit.training.pretraining.job import PretrainingJob

_TOKENIZER_WORDS = 2_000_000
# Raw text is plenty, so little noise is needed against overfitting.
_DROPOUT = {"dropout": 0.05, "vector_dropout": 0.05}


def defaults_for(words: int, job: PretrainingJob, on_gpu: bool) -> dict[str, Any]:
    largest_batch = 32_000 if on_gpu else 4000
    batch_tokens = int(np.clip(round(2.5 * words**0.5, -2), 200, largest_batch))
    training = {"batch_tokens": batch_tokens, "weight_decay": 0.02, "average": 0.0, "patience": 0}
    if job.run.init:
        # Without its teacher, a backbone soon trades what it was taught for guessing words.
        training["backbone_rate"] = 0.5 if job.source.teacher else 0.05
    return {
        "epochs": epochs_for(words, 5_000_000 if job.run.init else 30_000_000, 2, 30),
        "training": training,
        "pretraining": {} if job.source.teacher else {"mask": 0.15},
    }


def new_backbone(job: PretrainingJob, corpus: Corpus) -> Backbone:
    size = {"hidden": 192, "embedding": 192, "vocabulary": 8000}
    settings = build(BackboneSettings, merge(size, _DROPOUT, job.backbone), "backbone")
    counts = count_words(corpus.texts(range(corpus.passages_within(_TOKENIZER_WORDS))))
    wanted = {*counts, *map(str.lower, counts)}
    vectors = [load_vectors(source, job.run.embeddings_limit, wanted) for source in job.run.embeddings]
    if job.source.teacher and not vectors:
        vectors = _teachers_table(job.source.teacher)
    tokenizer = Tokenizer.train(counts, settings.vocabulary, vectors, settings.piece_count, settings.splitter)
    backbone = Backbone(tokenizer, settings)
    backbone.pooling.score.weight.data.zero_()  # no loss reaches it here, so it stays the plain mean
    return backbone


def _teachers_table(teacher: str) -> list[Vectors]:
    """The teacher's input embeddings tell the backbone about the words that the text lacks."""
    try:
        return [load_vectors(teacher, 0, ())]
    except UserError as error:
        log.warning(f"The backbone gets no pretrained vectors. {error}")
        return []


def continued_backbone(job: PretrainingJob, earlier: Backbone) -> Backbone:
    return reconfigured(earlier, _DROPOUT | job.backbone)
