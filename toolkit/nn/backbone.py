"""The encoder that every task shares."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from toolkit.data.rows import as_text
from toolkit.data.tokenizer import Tokenizer, count_words
from toolkit.data.words import join_words, nfc, split_words
from toolkit.nn.attention import Pooling, SelfAttention
from toolkit.nn.dropout import Dropout
from toolkit.nn.embedding import Batch, Embedding
from toolkit.nn.recurrent import Recurrent
from toolkit.settings import BackboneSettings, RunOptions, build


@dataclass
class Encoded:
    """states: (B, T, W), zero at padding. mask: (B, T). pooled: (B, W)."""

    states: Tensor
    mask: Tensor
    pooled: Tensor

    @property
    def words(self) -> Tensor:
        """One state per word. `tokenize` gives each word one position, so these are the states."""
        return self.states

    @property
    def word_mask(self) -> Tensor:
        return self.mask


class Backbone(nn.Module):
    """Embedding, recurrent layers, one residual attention layer, and an attention-pooled vector."""

    def __init__(self, tokenizer: Tokenizer, settings: BackboneSettings) -> None:
        super().__init__()
        self.tokenizer, self.settings = tokenizer, settings
        self.width: int = settings.hidden * (1 + settings.bidirectional)
        self.embedding = Embedding(settings, tokenizer.size, tokenizer.vector_width)
        self.layers = nn.ModuleList(
            Recurrent(inputs, settings.hidden, settings.cell, settings.bidirectional)
            for inputs in [settings.embedding] + [self.width] * (settings.layers - 1)
        )
        self.attention = SelfAttention(self.width) if settings.attention != "none" else None
        self.pooling = Pooling(self.width)
        self.dropout = Dropout(settings.dropout)

    def forward(self, batch: Batch) -> Encoded:
        return self.encode(self.embed(batch), batch.mask)

    def embed(self, batch: Batch) -> Tensor:
        """(B, T, E). A head may add features to this before `encode`."""
        embedded: Tensor = self.embedding(batch)
        return embedded

    def encode(self, embedded: Tensor, mask: Tensor) -> Encoded:
        states = embedded
        for depth, layer in enumerate(self.layers):
            output = layer(self.dropout(states), mask)
            states = states + output if depth else output
        if self.attention is not None:
            states = self.attention(states, mask)
        states = states * mask[..., None]
        return Encoded(states, mask, self.pooling(states, mask))

    def tokenize(self, texts: Sequence[str] | Sequence[Sequence[str]]) -> Batch:
        """One position per word. A list of words is taken as it is split, with offsets into the words joined."""
        rows, offsets = [], []
        for text in [texts] if isinstance(texts, str) else texts:
            if isinstance(text, str):
                words, starts, ends = split_words(as_text(text, "text"))
                offsets.append(list(zip(starts, ends, strict=True)))
            else:
                words = [nfc(as_text(word, "word")) for word in text]
                offsets.append([(start, end) for start, end in join_words(text)[1]])
            rows.append(words)
        arrays = self.tokenizer.by_word(rows)
        ids, vectors, mask = (torch.from_numpy(arrays[name]) for name in ("ids", "vectors", "mask"))
        return Batch(ids, vectors, mask, offsets)

    @classmethod
    def from_texts(cls, texts: Iterable[str], embeddings: str | None = None, **settings: Any) -> Self:
        """An untrained backbone, with a tokenizer learned from `texts`. `settings` are those of `--backbone.*`."""
        from toolkit.data.pretrained import load_vectors

        chosen, counts = build(BackboneSettings, settings, "backbone"), count_words(texts)
        vectors = [load_vectors(str(embeddings), RunOptions.embeddings_limit, counts)] if embeddings else []
        return cls(Tokenizer.train(counts, chosen.vocabulary, vectors, chosen.piece_count), chosen)

    @classmethod
    def from_pretrained(cls, folder: str | Path) -> Self:
        """The backbone of any model folder, in evaluation mode."""
        from toolkit.folder import ModelFolder
        from toolkit.network import load_weights

        stored = ModelFolder(folder)
        backbone = cls(stored.tokenizer(), stored.backbone_settings())
        load_weights(backbone, stored, "backbone.")
        return backbone.eval()

    def save_pretrained(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write a model folder without heads, for `from_pretrained` or `fit --init`."""
        from toolkit.network import Network

        Network(self, {}).save(folder, overwrite=overwrite)
