"""The backbone that pretraining starts from, what its folder keeps to go on with, and the settings that suit a text."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from safetensors import torch as safetensors
from torch import Tensor

from toolkit.config.defaults import epochs_for
from toolkit.config.groups import BackboneSettings
from toolkit.config.settings import build, merge, without_folders
from toolkit.io.vector_files import load_vectors
from toolkit.model.backbone import Backbone
from toolkit.model.folder import PRETRAINING, ModelFolder
from toolkit.pretraining.corpus import Corpus
from toolkit.pretraining.options import PretrainConfig
from toolkit.pretraining.projection import Projection
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.vectors import Vectors
from toolkit.text.vocabulary import count_words
from toolkit.training.building import reconfigured

_TOKENIZER_WORDS = 2_000_000
# Raw text is plenty, so little noise is needed against overfitting.
_DROPOUT = {"dropout": 0.05, "vector_dropout": 0.05}


@dataclass
class Pretrained:
    """`teacher` and `layers` say whose states `projection` is for."""

    teacher: str | None = None
    layers: list[int] = field(default_factory=list)
    projection: Projection | None = None
    heads: dict[str, Tensor] = field(default_factory=dict)
    sentence_teacher: str | None = None

    def config(self) -> dict[str, Any]:
        teachers = {"teacher": self.teacher, "sentence_teacher": self.sentence_teacher}
        return {role: name and without_folders(name) for role, name in teachers.items()} | {"layers": self.layers}

    def files(self) -> dict[str, bytes]:
        tensors = {f"heads.{name}": weight.cpu().contiguous() for name, weight in self.heads.items()}
        if self.projection:
            tensors |= vars(self.projection)
        return {PRETRAINING: safetensors.save(tensors)}


def read_pretrained(folder: ModelFolder) -> Pretrained:
    """Empty for a folder that `pretrain` didn't write."""
    if "pretraining" not in folder.config:
        return Pretrained()
    with folder.reading(PRETRAINING) as file:
        tensors = {name: tensor.float() for name, tensor in safetensors.load(file.read_bytes()).items()}
        projection = Projection(tensors.pop("mean"), tensors.pop("axes")) if "axes" in tensors else None
        heads = {name.removeprefix("heads."): weight for name, weight in tensors.items()}
        stored = folder.config["pretraining"]
        return Pretrained(stored["teacher"], stored["layers"], projection, heads, stored.get("sentence_teacher"))


def defaults_for(words: int, config: PretrainConfig, on_gpu: bool) -> dict[str, Any]:
    largest_batch = 32_000 if on_gpu else 4000
    batch_tokens = int(np.clip(round(2.5 * words**0.5, -2), 200, largest_batch))
    training = {"batch_tokens": batch_tokens, "weight_decay": 0.02, "average": 0.0, "patience": 0}
    if config.run.init:
        # Without its teacher, a backbone soon trades what it was taught for guessing words.
        training["backbone_rate"] = 0.5 if config.source.is_taught else 0.05
    return {
        "epochs": epochs_for(words, 5_000_000 if config.run.init else 30_000_000, 2, 30),
        "training": training,
        "pretraining": {} if config.source.is_taught else {"mask": 0.15},
    }


def new_settings(config: PretrainConfig) -> BackboneSettings:
    size = {"hidden": 192, "embedding": 192, "vocabulary": 8000}
    return build(BackboneSettings, merge(size, _DROPOUT, _pooling(config), config.backbone), "backbone")


def new_backbone(config: PretrainConfig, corpus: Corpus, table: Vectors | None) -> Backbone:
    settings = new_settings(config)
    counts = count_words(corpus.texts(range(corpus.passages_within(_TOKENIZER_WORDS))), settings.fold)
    wanted = {*counts.times, *map(str.lower, counts.times)}
    vectors = (
        [table] if table else [load_vectors(own, config.run.embeddings_limit, wanted) for own in config.run.embeddings]
    )
    backbone = Backbone(Tokenizer.train(counts, settings, vectors), settings)
    backbone.pooling.score.weight.data.zero_()  # the plain mean, unless a sentence teacher's loss reaches it
    return backbone


def continued_backbone(config: PretrainConfig, earlier: Backbone) -> Backbone:
    return reconfigured(earlier, _DROPOUT | _pooling(config) | config.backbone)


def _pooling(config: PretrainConfig) -> dict[str, bool]:
    return {"pooled_layer": True} if config.source.sentence_teacher else {}
