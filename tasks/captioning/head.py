"""A CNN's regions, encoded by the backbone, and the shared decoder over them."""

import numpy as np
import torch
from torch import Tensor, nn

from toolkit.nn import Encoded, Encoder
from toolkit.nn.dropout import LockedDropout
from toolkit.nn.head import Tensors

from .._generation.head import GeneratorHead
from .._generation.settings import DecoderSettings
from .cnn import CNN
from .settings import CnnSettings


class Standardize(nn.Module):
    """Each channel less its mean over the training images, over its spread. Unlike batch norm, it takes lone images."""

    moments: Tensor
    batches: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("moments", torch.stack([torch.zeros(channels), torch.ones(channels)]))
        self.register_buffer("batches", torch.zeros(()))

    def forward(self, regions: Tensor) -> Tensor:
        if self.training:
            whole = regions.detach().float().mean(1)
            self.batches += 1
            self.moments.lerp_(torch.stack([whole, whole.square()]).mean(1), (1 / self.batches).clamp(min=0.01))
        mean = self.moments[0]
        square = self.moments[1]
        spread = (square - mean.square()).clamp(min=0).sqrt()
        # The floor keeps a channel that hardly ever fires, or a set of like images, from being blown up.
        return (regions - mean) / (spread + 0.1 * spread.mean() + 0.01 * square.mean().sqrt() + 1e-6)


class CaptionHead(GeneratorHead):
    def __init__(
        self, backbone: Encoder, decoder: DecoderSettings, shortlist: np.ndarray, settings: CnnSettings
    ) -> None:
        super().__init__(backbone, decoder, shortlist)
        self.cnn_settings = settings
        width = backbone.settings.embedding
        self.cnn = CNN(settings.name, settings.side, settings.grid).requires_grad_(not settings.is_frozen)
        channels = self.cnn.width
        self.whole = None
        norm = Standardize(channels) if settings.whole_image else nn.LayerNorm(channels)
        self.project = nn.Sequential(norm, LockedDropout(settings.dropout), nn.Linear(channels, width))
        if settings.whole_image:
            self.whole = nn.Sequential(LockedDropout(settings.dropout), nn.Linear(channels, 2 * backbone.width))
        self.places = nn.Embedding(self.cnn.side**2, width)
        nn.init.normal_(self.places.weight, std=0.1)

    def initialize(self) -> None:
        if source := self.cnn_settings.source:
            self.cnn.load_pretrained(source)

    def learning_rates(self) -> dict[nn.Module, float]:
        # Pretrained convolutions would lose what they know at the rate that suits the rest.
        return {self.cnn: 0.01} if self.cnn_settings.source else {}

    def look(self, backbone: Encoder, batch: Tensors) -> Tensors:
        """Half precision, as the cache holds them, so that a caption doesn't depend on where its regions came from."""
        return {"regions": self.cnn(batch["pixels"]).half()}

    def read(self, backbone: Encoder, batch: Tensors) -> Encoded:
        # The image as a grid of R regions: from the cache, or from the CNN.
        regions = batch["regions"].float() if "regions" in batch else self.cnn(batch["pixels"])  # (B, R, channels)
        regions = self.project[0](regions)

        # The backbone reads the regions as it would words. Standardized for whole images, they spread far wider.
        scaled = regions if self.whole is None else regions / 3
        embedded = self.project[1:](scaled) + self.places.weight  # (B, R, E)
        mask = torch.ones_like(embedded[..., 0], dtype=torch.bool)
        encoded = self.read_embedded(backbone, embedded, mask)  # (B, R, W)
        if self.whole is None:
            return encoded

        # The whole image joins every state, and the vector that the decoder starts from.
        for_states, for_start = self.whole(regions.mean(1)).chunk(2, 1)  # (B, W)
        return Encoded(encoded.states + for_states[:, None], encoded.mask, encoded.pooled + for_start)
