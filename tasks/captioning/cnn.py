"""A CNN, or a vision transformer, that turns an image into a grid of regions."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision import models
from torchvision.models import VisionTransformer, get_model, get_model_weights, list_models

from toolkit.errors import UserError, choices
from toolkit.io.hub import model_file

from .settings import DINOV2, IMAGENET, TORCHVISION, Statistics

#: The parts of torchvision's classifiers that pool the map or tell the class from it.
CLASSIFYING = ("avgpool", "flatten", "dropout", "fc", "classifier", "head", "heads", "aux1", "aux2", "AuxLogits")
_INCEPTIONS = ("googlenet", "inception_v3")
# The place in torchvision's block of each layer of timm's.
_CONVNEXT_BLOCK = {"conv_dw": 0, "norm": 2, "mlp.fc1": 3, "mlp.fc2": 5}
_SMALL_WIDTHS = (3, 16, 32, 64, 96)
# A transformer has hundreds of patches, which would fill the cache and slow the backbone.
_TRANSFORMER_GRID = 4
_REMEDY = (
    "Without a network, give a file of weights with --cnn.weights FILE, or train a CNN from scratch with "
    "--cnn.name small."
)


class PatchMap(nn.Module):
    """A vision transformer's patches as a map, each joined with the class token (Dosovitskiy et al. 2021)."""

    def __init__(self, transformer: VisionTransformer) -> None:
        super().__init__()
        self.conv_proj = transformer.conv_proj
        self.class_token = transformer.class_token
        self.encoder = transformer.encoder

    def forward(self, images: Tensor) -> Tensor:
        # Embed the patches, and put the class token before them.
        patches = self.conv_proj(images)  # (B, D, side, side)
        tokens = patches.flatten(2).transpose(1, 2)
        tokens = torch.cat([self.class_token.expand(tokens.size(0), -1, -1), tokens], 1)  # (B, 1 + side², D)
        # Encode them.
        states = tokens + self.encoder.pos_embedding
        for block in self.encoder.layers:
            states = states + _attend(block.self_attention, block.ln_1(states))
            states = states + block.mlp(block.ln_2(states))
        # Lay them out as a map again.
        states = self.encoder.ln(states).transpose(1, 2)  # (B, D, 1 + side²)
        whole = states[..., :1, None].expand_as(patches)
        return torch.cat([states[..., 1:].reshape_as(patches), whole], 1)  # (B, 2D, side, side)


def _attend(attention: nn.MultiheadAttention, states: Tensor) -> Tensor:
    """The module's own `forward` is one fused operation, which ONNX can't express."""
    projected = F.linear(states, attention.in_proj_weight, attention.in_proj_bias)
    by_head = projected.reshape(states.size(0), states.size(1), 3, attention.num_heads, attention.head_dim)
    query, key, value = by_head.permute(2, 0, 3, 1, 4).unbind()  # (B, heads, T, D / heads)
    mixed: Tensor = attention.out_proj(F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))
    return mixed


def feature_layers(name: str, size: int) -> nn.Module:
    """With random weights, which have the names that they have in the whole classifier."""
    if name == DINOV2:
        return PatchMap(
            VisionTransformer(size, patch_size=14, num_layers=12, num_heads=6, hidden_dim=384, mlp_dim=1536)
        )
    if name not in (known := list_models(models)):
        raise UserError(
            f"--cnn.name {name} is no classifier of torchvision. {choices(name, ['small', DINOV2, *known])}"
        )
    if name.startswith("vit_"):
        return PatchMap(get_model(name, image_size=size))
    classifier = get_model(name, init_weights=False) if name in _INCEPTIONS else get_model(name)
    layers = nn.Sequential()
    for part, layer in classifier.named_children():
        if part not in CLASSIFYING:
            layers.add_module(part, nn.Sequential(*layer) if isinstance(layer, nn.ModuleList) else layer)
    if name.startswith("densenet"):  # its `forward` has the last activation
        layers.add_module("relu", nn.ReLU())
    return layers


def pixel_statistics(name: str) -> Statistics:
    """The mean and the deviation of each colour that the pretrained weights expect."""
    if name == DINOV2:
        return IMAGENET
    if name in _INCEPTIONS:  # their `forward` changes ImageNet's to these
        return (0.5, 0.5, 0.5), (0.5, 0.5, 0.5)
    transform = get_model_weights(name)["DEFAULT"].transforms()
    return tuple(transform.mean), tuple(transform.std)


def from_timm_convnext(stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """timm's weights of a ConvNeXt (Liu et al. 2022) as those of torchvision's, whose list has two parts a stage."""
    weights = {}
    for name, weight in stored.items():
        match name.split(".", 4):
            case ["stem", layer, kind]:
                weights[f"features.0.{layer}.{kind}"] = weight
            case ["stages", stage, "downsample", layer, kind]:
                weights[f"features.{2 * int(stage)}.{layer}.{kind}"] = weight
            case ["stages", stage, "blocks", block, "gamma"]:
                weights[f"features.{2 * int(stage) + 1}.{block}.layer_scale"] = weight[:, None, None]
            case ["stages", stage, "blocks", block, part]:
                layer, kind = part.rsplit(".", 1)
                weights[f"features.{2 * int(stage) + 1}.{block}.block.{_CONVNEXT_BLOCK[layer]}.{kind}"] = weight
    return weights


def from_dinov2(stored: Mapping[str, Tensor], side: int) -> dict[str, Tensor]:
    """DINOv2's weights (Oquab et al. 2024) as those of torchvision's transformer, for `side` patches a side."""
    # The position embeddings are stretched to this grid.
    positions = stored["embeddings.position_embeddings"]
    trained_side = round((positions.size(1) - 1) ** 0.5)
    grid = positions[:, 1:].transpose(1, 2).unflatten(2, (trained_side, trained_side))
    grid = F.interpolate(grid, (side, side), mode="bicubic").flatten(2).transpose(1, 2)
    weights = {
        "class_token": stored["embeddings.cls_token"],
        "encoder.pos_embedding": torch.cat([positions[:, :1], grid], 1),
    }
    layers = sum(name.endswith("norm1.weight") for name in stored)
    for kind in ("weight", "bias"):
        weights[f"conv_proj.{kind}"] = stored[f"embeddings.patch_embeddings.projection.{kind}"]
        weights[f"encoder.ln.{kind}"] = stored[f"layernorm.{kind}"]
        for index in range(layers):
            for name, weight in _dinov2_layer(stored, f"encoder.layer.{index}", kind).items():
                weights[f"encoder.layers.encoder_layer_{index}.{name}{kind}"] = weight
    return weights


def _dinov2_layer(stored: Mapping[str, Tensor], layer: str, kind: str) -> dict[str, Tensor]:
    def part(name: str) -> Tensor:
        return stored[f"{layer}.{name}.{kind}"]

    def scaled(name: str, number: int) -> Tensor:
        """LayerScale multiplies a linear map's outputs, so it folds into that map."""
        scale = stored[f"{layer}.layer_scale{number}.lambda1"]
        return part(name) * (scale[:, None] if kind == "weight" else scale)

    return {
        "ln_1.": part("norm1"),
        "self_attention.in_proj_": torch.cat([part(f"attention.attention.{one}") for one in ("query", "key", "value")]),
        "self_attention.out_proj.": scaled("attention.output.dense", 1),
        "ln_2.": part("norm2"),
        "mlp.0.": part("mlp.fc1"),
        "mlp.3.": scaled("mlp.fc2", 2),
    }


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
