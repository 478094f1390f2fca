"""What pretraining puts on top of the backbone. A folder keeps it, so that more pretraining can go on from there."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toolkit.nn.encoder import Encoder


class PretrainingHeads(nn.Module):
    """`components` is 0 without a teacher."""

    def __init__(self, backbone: Encoder, components: int) -> None:
        super().__init__()
        self.to_teacher = nn.Linear(backbone.width, components) if components else None
        self.to_embedding = nn.Sequential(
            nn.Linear(backbone.width, backbone.settings.embedding), nn.GELU(), nn.LayerNorm(backbone.settings.embedding)
        )
        self.piece_bias = nn.Parameter(torch.zeros(backbone.tokenizer.size))

    def piece_scores(self, backbone: Encoder, states: Tensor) -> Tensor:
        """(N, W) -> (N, pieces), through the backbone's own table of pieces (Press and Wolf 2017)."""
        return F.linear(self.to_embedding(states), backbone.embedding.pieces.weight, self.piece_bias)
