"""The public backbone."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import torch

from toolkit.config.groups import BackboneSettings, RunOptions
from toolkit.config.settings import build
from toolkit.data.embeddings import load_vectors
from toolkit.model.folder import describe
from toolkit.model.shipped import starting_folder
from toolkit.model.weights import load_weights, save_model
from toolkit.nn.encoder import Encoder
from toolkit.text.tokenizer import Tokenizer, count_words


class Backbone(Encoder):
    """The shared encoder, as a plain `nn.Module` that can be made from texts, loaded and saved."""

    @classmethod
    def from_texts(cls, texts: Iterable[str], embeddings: str | None = None, **settings: Any) -> Self:
        """An untrained backbone, with a tokenizer learned from `texts`. `settings` are those of `--backbone.*`."""
        chosen = build(BackboneSettings, settings, "backbone")
        counts = count_words(texts)
        vectors = [load_vectors(str(embeddings), RunOptions.embeddings_limit, counts)] if embeddings else []
        return cls(Tokenizer.train(counts, chosen.vocabulary, vectors, chosen.piece_count, chosen.splitter), chosen)

    @classmethod
    def from_pretrained(cls, folder: str | Path) -> Self:
        """The backbone of any model folder, or "en" for the shipped English one, in evaluation mode."""
        stored = starting_folder(folder)
        with torch.random.fork_rng([]):  # the random weights are replaced, so the caller's generator stays as it is
            backbone = cls(stored.tokenizer(), stored.backbone_settings())
        load_weights(backbone, stored, "backbone.")
        return backbone.eval()

    def save_pretrained(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write a model folder without heads, for `from_pretrained` or `fit --init`."""
        config = describe(self.tokenizer, self.settings, {})
        weights = self.state_dict(prefix="backbone.")
        save_model(Path(folder), config, self.tokenizer, weights, {}, overwrite)
