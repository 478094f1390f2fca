"""The public backbone."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import torch

from toolkit.config.groups import BackboneSettings, RunOptions
from toolkit.config.settings import build
from toolkit.io.vector_files import load_vectors
from toolkit.model.folder import WEIGHTS, describe, model_folder
from toolkit.model.weights import copy_weights, save_model
from toolkit.nn.encoder import Encoder
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.vocabulary import count_words


class Backbone(Encoder):
    """The shared encoder, as a plain `nn.Module` that can be made from texts, loaded and saved."""

    @classmethod
    def from_texts(cls, texts: Iterable[str], embeddings: str | None = None, **settings: Any) -> Self:
        """An untrained backbone, with a tokenizer learned from `texts`. `settings` are those of `--backbone.*`."""
        chosen = build(BackboneSettings, settings, "backbone")
        counts = count_words(texts, chosen.fold)
        vectors = [load_vectors(str(embeddings), RunOptions.embeddings_limit, counts.times)] if embeddings else []
        return cls(Tokenizer.train(counts, chosen, vectors), chosen)

    @classmethod
    def from_pretrained(cls, folder: str | Path) -> Self:
        """The backbone of any model folder, or a shipped one, "en" or "multi", in evaluation mode."""
        stored = model_folder(folder)
        with torch.random.fork_rng([]):  # the random weights are replaced, so the caller's generator stays as it is
            backbone = cls(stored.tokenizer(), stored.backbone_settings())
        with stored.reading(WEIGHTS):
            copy_weights(backbone, stored.weights(), "backbone.")
        return backbone.eval()

    def save_pretrained(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write a model folder without heads, for `from_pretrained` or `fit --init`."""
        config = describe(self.tokenizer, self.settings, {})
        weights = self.state_dict(prefix="backbone.")
        save_model(Path(folder), config, self.tokenizer, weights, {}, overwrite)
