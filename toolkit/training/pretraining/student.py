"""The backbone that pretraining starts from, and the settings that suit the text."""

from typing import Any

import numpy as np

from toolkit.config.defaults import epochs_for
from toolkit.config.groups import BackboneSettings
from toolkit.config.settings import build, merge
from toolkit.data.embeddings import load_vectors
from toolkit.model.backbone import Backbone
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.vectors import Vectors
from toolkit.text.vocabulary import count_words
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
        training["backbone_rate"] = 0.5 if job.source.is_taught else 0.05
    return {
        "epochs": epochs_for(words, 5_000_000 if job.run.init else 30_000_000, 2, 30),
        "training": training,
        "pretraining": {} if job.source.is_taught else {"mask": 0.15},
    }


def new_settings(job: PretrainingJob) -> BackboneSettings:
    size = {"hidden": 192, "embedding": 192, "vocabulary": 8000}
    return build(BackboneSettings, merge(size, _DROPOUT, _pooling(job), job.backbone), "backbone")


def new_backbone(job: PretrainingJob, corpus: Corpus, table: Vectors | None) -> Backbone:
    settings = new_settings(job)
    counts = count_words(corpus.texts(range(corpus.passages_within(_TOKENIZER_WORDS))), settings.fold)
    wanted = {*counts.times, *map(str.lower, counts.times)}
    vectors = [table] if table else [load_vectors(own, job.run.embeddings_limit, wanted) for own in job.run.embeddings]
    backbone = Backbone(Tokenizer.train(counts, settings, vectors), settings)
    backbone.pooling.score.weight.data.zero_()  # the plain mean, unless a sentence teacher's loss reaches it
    return backbone


def continued_backbone(job: PretrainingJob, earlier: Backbone) -> Backbone:
    return reconfigured(earlier, _DROPOUT | _pooling(job) | job.backbone)


def _pooling(job: PretrainingJob) -> dict[str, bool]:
    return {"pooled_layer": True} if job.source.sentence_teacher else {}
