"""Settings of the CNN."""

from dataclasses import dataclass, replace

from toolkit.config.settings import setting

from .._generation.settings import GeneratingSettings, GeneratingState
from .shapes import SIZE

DINOV2 = "facebook/dinov2-small"
#: As `weights`, those that torchvision downloads for a classifier.
TORCHVISION = "torchvision"
# These have better weights on the Hub, from timm.
_RESNETS = ("resnet18", "resnet34", "resnet50", "resnet101", "resnet152")
# Trained on all 22,000 classes of ImageNet, which have the people, sports and clothes that its usual 1,000 lack.
_CONVNEXT = "timm/convnext_tiny.fb_in22k"

#: The mean and the deviation of each colour.
Statistics = tuple[tuple[float, ...], tuple[float, ...]]
IMAGENET: Statistics = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


@dataclass(frozen=True)
class CnnSettings:
    """The CNN of captioning."""

    name: str = setting(
        "auto",
        f"a classifier of torchvision, {DINOV2}, or small; auto is convnext_tiny, or resnet18 beside --cnn.weights",
        is_usual=True,
    )
    weights: str | None = setting(
        None, "a Hub id, a file, torchvision or none; by default, the network's own", is_path=True
    )
    finetune: bool = setting(False, "train a pretrained CNN too")
    size: int | None = setting(
        None, "side of the square that images become: 224, but 128 for auto's ConvNeXt and 64 for small", ge=32, le=1024
    )
    grid: int | None = setting(None, "average the regions down to this many a side", ge=1)
    whole_image: bool = setting(True, "add the mean of the regions to their states")
    dropout: float = setting(0.3, "dropout on the regions", ge=0, lt=1)

    def chosen(self) -> "CnnSettings":
        """With a network in place of `auto`."""
        if self.name != "auto":
            return self
        if self.weights is not None:
            return replace(self, name="resnet18")
        # At this size it costs what ResNet-18 does at 224, and its captions are better.
        return replace(self, name="convnext_tiny", size=self.size or 128)

    @property
    def source(self) -> str | None:
        if self.weights is not None:
            return None if self.weights == "none" else self.weights
        if self.name in _RESNETS:
            return f"timm/{self.name}.a1_in1k"
        return {"small": None, DINOV2: DINOV2, "convnext_tiny": _CONVNEXT}.get(self.name, TORCHVISION)

    @property
    def side(self) -> int:
        return self.size or (SIZE if self.name == "small" else 224)

    @property
    def is_frozen(self) -> bool:
        return self.source is not None and not self.finetune


@dataclass(frozen=True)
class CaptioningSettings(GeneratingSettings):
    cnn: CnnSettings


@dataclass
class CaptioningState(GeneratingState):
    #: Bytes of the longest caption in training.
    longest: int = 0
