"""The encoder that every task shares."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from toolkit.config.groups import BackboneSettings
from toolkit.io.rows import as_text
from toolkit.nn.attention import Pooling, SelfAttention
from toolkit.nn.dropout import LockedDropout
from toolkit.nn.embedding import Batch, Embedding
from toolkit.nn.recurrent import Recurrent
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.words import join_words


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


def recurrent_layer(settings: BackboneSettings, inputs: int) -> Recurrent:
    """A layer of the backbone's kind and width, over inputs of this width."""
    return Recurrent(inputs, settings.hidden, settings.cell, settings.bidirectional)


class Encoder(nn.Module):
    """Embedding, recurrent layers, one residual attention layer, and an attention-pooled vector.

    `toolkit.Backbone` is this module with ways to make, load and save it.
    """

    def __init__(self, tokenizer: Tokenizer, settings: BackboneSettings) -> None:
        super().__init__()
        self.tokenizer = tokenizer
        self.settings = settings
        self.width: int = settings.hidden * (1 + settings.bidirectional)
        self.embedding = Embedding(settings, tokenizer.size, tokenizer.vector_width)
        input_widths = [settings.embedding] + [self.width] * (settings.layers - 1)
        self.layers = nn.ModuleList(recurrent_layer(settings, inputs) for inputs in input_widths)
        self.attention = SelfAttention(self.width) if settings.attention != "none" else None
        self.pooling = Pooling(self.width, settings.pooled_layer)
        self.dropout = LockedDropout(settings.dropout)

    def forward(self, batch: Batch) -> Encoded:
        return self.encode(self.embed(batch), batch.mask)

    def embed(self, batch: Batch) -> Tensor:
        """(B, T, E). A head may add features to this before `encode`."""
        embedded: Tensor = self.embedding(batch)
        return embedded

    def encode(self, embedded: Tensor, mask: Tensor) -> Encoded:
        # Recurrent layers. All but the first have a residual connection.
        states = embedded  # (B, T, E)
        for depth, layer in enumerate(self.layers):
            output = layer(self.dropout(states), mask)  # (B, T, W)
            states = states + output if depth else output

        # Every position attends to the whole text.
        if self.attention is not None:
            states = self.attention(states, mask)
        states = states * mask[..., None]

        # One vector for the text.
        pooled = self.pooling(states, mask)  # (B, W)
        return Encoded(states, mask, pooled)

    def tokenize(self, texts: Sequence[str] | Sequence[Sequence[str]]) -> Batch:
        """One position per word. A list of words is taken as it is split, with offsets into the words joined."""
        rows = []
        offsets = []
        for text in [texts] if isinstance(texts, str) else texts:
            if isinstance(text, str):
                words, starts, ends = self.tokenizer.split_words(as_text(text, "text"))
                offsets.append(list(zip(starts, ends, strict=True)))
            else:
                words = [self.tokenizer.splitter.word(as_text(word, "word")) for word in text]
                offsets.append([(start, end) for start, end in join_words(text)[1]])
            rows.append(words)
        arrays = self.tokenizer.by_word(rows)
        ids, vectors, mask = (torch.from_numpy(arrays[name]) for name in ("ids", "vectors", "mask"))
        return Batch(ids, vectors, mask, offsets)
