"""A CNN that turns an image into a grid of regions."""

from itertools import pairwise

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from toolkit.errors import UserError

_MEAN = (0.485, 0.456, 0.406)  # of ImageNet, which the ResNets expect
_DEVIATION = (0.229, 0.224, 0.225)
_SMALL_WIDTHS = (3, 16, 32, 64, 96)


class CNN(nn.Module):
    """pixels (B, size, size, 3) in uint8 -> (B, regions, width). `name` is `small` or a ResNet of torchvision.

    A ResNet's batch statistics stay as they were trained, so an image's regions never depend on its batch.
    """

    def __init__(self, name: str, size: int, grid: int | None) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        if name == "small":
            for inputs, outputs in pairwise(_SMALL_WIDTHS):
                self.layers.extend([nn.Conv2d(inputs, outputs, 3, 2, 1), nn.GroupNorm(4, outputs), nn.ReLU()])
            self.width = _SMALL_WIDTHS[-1]
            side = -(-size // 16)
        else:
            from torchvision.models import get_model

            resnet = get_model(name, weights=None)
            for part, layer in list(resnet.named_children())[:-2]:
                self.layers.add_module(part, layer)
            self.width = resnet.fc.in_features
            side = -(-size // 32)
        # Averaging windows that overlap, where the side isn't a multiple of the grid.
        self.side = min(grid or side, side)
        stride = side // self.side
        self.pool = nn.AvgPool2d(side - stride * (self.side - 1), stride) if self.side < side else nn.Identity()
        self.train(False)

    def train(self, mode: bool = True) -> "CNN":
        return super().train(False)

    def load_pretrained(self, file: str) -> None:
        """Weights in torchvision's or timm's layout, as safetensors or as a torch state dict."""
        try:
            stored = load_file(file) if file.endswith(".safetensors") else torch.load(file, "cpu", weights_only=True)
            self.layers.load_state_dict({name: weight for name, weight in stored.items() if not name.startswith("fc.")})
        except Exception as error:  # torch raises whatever its zip reader and unpickler do
            cause = " ".join(str(error).split())[:150]
            raise UserError(f"The weights in {file} don't fit --cnn.name ({cause}). Choose the two to match.") from None

    def forward(self, pixels: Tensor) -> Tensor:
        mean, deviation = (255 * torch.tensor(values, device=pixels.device) for values in (_MEAN, _DEVIATION))
        # Channels stay last in memory, which is the layout that convolutions are fastest in.
        images = ((pixels.float() - mean) / deviation).permute(0, 3, 1, 2)
        regions: Tensor = self.pool(self.layers(images)).flatten(2).transpose(1, 2)
        return regions
