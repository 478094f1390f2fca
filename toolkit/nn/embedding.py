"""A position's input: its pieces, its word's hashed features, and its word's pretrained vector."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toolkit.config.groups import BackboneSettings
from toolkit.nn.dropout import LockedDropout
from toolkit.text import features
from toolkit.text.lexicon import AFFIXES, PAD, PIECE_SLOTS, SHAPES, SLOTS

FEATURE_WIDTH = 48


@dataclass
class Batch:
    """ids: (B, T, SLOTS). vectors: (B, T, V). mask: (B, T). offsets: each row's (start, end) for each word."""

    ids: Tensor
    vectors: Tensor
    mask: Tensor
    offsets: list[list[tuple[int, int]]] = field(default_factory=list)
    #: How much pieces and affixes count, beside the shape and the pretrained vector.
    spelling: float = 1.0

    @classmethod
    def of(cls, tensors: Mapping[str, Tensor], prefix: str = "") -> Self:
        """From what the tokenizer's `by_word` or `by_piece` made."""
        return cls(tensors[prefix + "ids"], tensors[prefix + "vectors"], tensors[prefix + "mask"])

    def to(self, device: torch.device | str) -> Self:
        return replace(self, ids=self.ids.to(device), vectors=self.vectors.to(device), mask=self.mask.to(device))

    def with_word_dropout(self, spelling: float, word: float) -> Self:
        """Training noise, so that a model reads the context and doesn't just memorize words (Iyyer et al. 2015).

        A share of the positions lose their pieces and affixes, and a smaller share all but their shape.
        """
        draw = torch.rand(*self.mask.shape, 1, device=self.mask.device)
        slot = torch.arange(SLOTS, device=draw.device)
        kept = (draw >= max(spelling, word)) | ((slot >= SHAPES.start) & (slot < SHAPES.stop))
        return replace(self, ids=self.ids * kept, vectors=self.vectors * (draw >= word))

    def scaled_for_word_dropout(self, spelling: float) -> Self:
        """For prediction: every word's spelling, at the root mean square strength that it had under that dropout."""
        return replace(self, spelling=(1 - spelling) ** 0.5)


def _bag(table: nn.Embedding, ids: Tensor) -> Tensor:
    """The sum of the rows that the last axis names, without padding."""
    if torch.jit.is_tracing():  # ONNX would run a bag as a loop
        return (table(ids) * (ids != PAD)[..., None]).sum(-2)
    flat = ids.flatten(0, -2)
    real = flat != PAD
    counts = real.sum(1)
    sums = F.embedding_bag(flat[real], table.weight, counts.cumsum(0) - counts, mode="sum", sparse=table.sparse)
    return sums.view(*ids.shape[:-1], -1)


class Embedding(nn.Module):
    """Batch -> (B, T, E)"""

    def __init__(self, settings: BackboneSettings, pieces: int, vector_width: int) -> None:
        super().__init__()
        width = settings.embedding
        self.pieces = nn.Embedding(pieces, width)
        self.features = nn.Embedding(features.ROWS, FEATURE_WIDTH) if settings.word_features else None
        self.from_features = nn.Linear(FEATURE_WIDTH, width, bias=False) if settings.word_features else None
        self.from_vectors = nn.Linear(vector_width, width, bias=False) if vector_width else None
        self.vector_dropout = LockedDropout(settings.vector_dropout)
        self.norm = nn.LayerNorm(width)
        for table in (self.pieces, self.features):
            if table is not None:
                nn.init.normal_(table.weight, std=width**-0.5)

    def forward(self, batch: Batch) -> Tensor:
        # The sum of the pieces, scaled so that a word of many is no longer than a word of one.
        pieces = batch.ids[..., :PIECE_SLOTS]
        number = (pieces != PAD).sum(-1, keepdim=True).clamp(min=1).float()  # (B, T, 1)
        embedded = _bag(self.pieces, pieces) * (batch.spelling * number.rsqrt())  # (B, T, E)

        # The word's shape, prefixes and suffixes.
        if self.features is not None and self.from_features is not None:
            shapes = _bag(self.features, batch.ids[..., SHAPES])  # (B, T, FEATURE_WIDTH)
            affixes = _bag(self.features, batch.ids[..., AFFIXES])
            embedded = embedded + self.from_features(shapes + batch.spelling * affixes)

        # The word's frozen vector.
        if self.from_vectors is not None:
            vectors = self.vector_dropout(batch.vectors.to(embedded.dtype))  # (B, T, V)
            embedded = embedded + self.from_vectors(vectors) * 0.25

        normalized: Tensor = self.norm(embedded)
        return normalized
