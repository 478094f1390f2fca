"""A CNN, or a vision transformer, that turns an image into a grid of regions."""

from itertools import pairwise
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from toolkit.data.hub import model_file
from toolkit.errors import UserError

from .settings import DINOV2, IMAGENET, TORCHVISION, Statistics

_SMALL_WIDTHS = (3, 16, 32, 64, 96)
# A transformer has hundreds of patches, which would fill the cache and slow the backbone.
_TRANSFORMER_GRID = 4
_REMEDY = (
    "Without a network, give a file of weights with --cnn.weights FILE, or train a CNN from scratch with "
    "--cnn.name small."
)


class CNN(nn.Module):
    """pixels (B, size, size, 3) in uint8 -> (B, regions, width). `name` is as `CnnSettings` has it.

    Batch statistics stay as they were trained, so an image's regions never depend on its batch.
    """

    def __init__(self, name: str, size: int, grid: int | None) -> None:
        super().__init__()
        self.name = name
        self.layers: nn.Module
        try:
            if name == "small":
                self.layers = _small_layers()
                self._statistics: Statistics = IMAGENET
            else:
                from .classifiers import feature_layers, pixel_statistics

                self.layers = feature_layers(name, size)
                self._statistics = pixel_statistics(name)
            with torch.no_grad():
                _, self.width, self._map_side, _ = self.layers.eval()(torch.zeros(1, 3, size, size)).shape
        except (AssertionError, RuntimeError) as error:
            raise UserError(f"{name} can't take images of --cnn.size {size} ({_cause(error)}). Try 224.") from None

        if grid is None and (name == DINOV2 or name.startswith("vit_")):
            grid = _TRANSFORMER_GRID
        # Averaging windows that overlap, where the side isn't a multiple of the grid.
        side = self._map_side
        self.side = min(grid or side, side)
        stride = side // self.side
        self.pool = nn.AvgPool2d(side - stride * (self.side - 1), stride) if self.side < side else nn.Identity()
        self.train(False)

    def train(self, mode: bool = True) -> "CNN":
        return super().train(False)

    def load_pretrained(self, source: str) -> None:
        """From torchvision, a Hub id or a file: safetensors or a torch state dict, in the classifier's own layout."""
        from .classifiers import CLASSIFYING, from_dinov2, from_timm_convnext

        try:
            stored = self._stored_weights(source)
            if self.name == DINOV2:
                stored = from_dinov2(stored, self._map_side)
            elif self.name.startswith("convnext") and "stem.0.weight" in stored:
                stored = from_timm_convnext(stored)
            kept = {name: weight for name, weight in stored.items() if name.split(".")[0] not in CLASSIFYING}
            self.layers.load_state_dict(kept)
        except UserError:
            raise
        except Exception as error:  # torch raises whatever its zip reader and unpickler do
            raise UserError(
                f"The weights in {source} don't fit --cnn.name ({_cause(error)}). Choose the two to match."
            ) from None

    def _stored_weights(self, source: str) -> dict[str, Tensor]:
        if source == TORCHVISION:
            from torchvision.models import get_model

            try:
                return dict(get_model(self.name, weights="DEFAULT").state_dict())
            except OSError as error:
                raise UserError(
                    f"Can't get torchvision's weights of {self.name} ({_cause(error)}). {_REMEDY}"
                ) from None
        file = source if Path(source).is_file() else str(model_file(source, "model.safetensors", _REMEDY))
        return load_file(file) if file.endswith(".safetensors") else torch.load(file, "cpu", weights_only=True)

    def forward(self, pixels: Tensor) -> Tensor:
        mean = 255 * torch.tensor(self._statistics[0], device=pixels.device)
        deviation = 255 * torch.tensor(self._statistics[1], device=pixels.device)
        # Channels stay last in memory, which is the layout that convolutions are fastest in.
        images = ((pixels.float() - mean) / deviation).permute(0, 3, 1, 2)  # (B, 3, size, size)
        regions: Tensor = self.pool(self.layers(images))  # (B, width, side, side)
        return regions.flatten(2).transpose(1, 2)


def _small_layers() -> nn.Sequential:
    layers = nn.Sequential()
    for inputs, outputs in pairwise(_SMALL_WIDTHS):
        layers.extend([nn.Conv2d(inputs, outputs, 3, 2, 1), nn.GroupNorm(4, outputs), nn.ReLU()])
    return layers


def _cause(error: Exception) -> str:
    return " ".join(str(error).split())[:150]
