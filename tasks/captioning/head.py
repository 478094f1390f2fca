"""A CNN's regions, encoded by the backbone, and the shared decoder over them."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from toolkit.data.hub import model_file
from toolkit.generation.head import GeneratorHead
from toolkit.generation.settings import DecoderSettings
from toolkit.nn import Backbone, Encoded
from toolkit.nn.cnn import CNN
from toolkit.nn.dropout import Dropout
from toolkit.nn.head import Tensors

from .settings import CnnSettings

_REMEDY = (
    "Without a network, give a file of ResNet weights with --cnn.weights FILE, or train a CNN from scratch with "
    "--cnn.name small."
)


class CaptionHead(GeneratorHead):
    def __init__(
        self, backbone: Backbone, decoder: DecoderSettings, writable: np.ndarray, settings: CnnSettings
    ) -> None:
        super().__init__(backbone, decoder, writable)
        self.cnn_settings, width = settings, backbone.settings.embedding
        self.cnn = CNN(settings.name, settings.side, settings.grid).requires_grad_(not settings.is_frozen)
        self.project = nn.Sequential(
            nn.LayerNorm(self.cnn.width), Dropout(settings.dropout), nn.Linear(self.cnn.width, width)
        )
        self.places = nn.Embedding(self.cnn.side**2, width)
        nn.init.normal_(self.places.weight, std=0.1)

    def initialize(self) -> None:
        if source := self.cnn_settings.source:
            self.cnn.load_pretrained(
                source if Path(source).is_file() else str(model_file(source, "model.safetensors", _REMEDY))
            )

    def learning_rates(self) -> dict[nn.Module, float]:
        # Pretrained convolutions would lose what they know at the rate that suits the rest.
        return {self.cnn: 0.01} if self.cnn_settings.source else {}

    def look(self, backbone: Backbone, batch: Tensors) -> Tensors:
        """Half precision, as the cache holds them, so that a caption doesn't depend on where its regions came from."""
        return {"regions": self.cnn(batch["pixels"]).half()}

    def read(self, backbone: Backbone, batch: Tensors) -> Encoded:
        regions = batch["regions"].float() if "regions" in batch else self.cnn(batch["pixels"])
        embedded = self.project(regions) + self.places.weight
        return backbone.encode(embedded, torch.ones_like(embedded[..., 0], dtype=torch.bool))
