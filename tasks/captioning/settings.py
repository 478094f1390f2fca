"""Settings of the CNN."""

from dataclasses import dataclass
from typing import Literal

from toolkit.config.settings import setting

from .._generation.settings import GeneratingSettings, GeneratingState
from .shapes import SIZE

Name = Literal["resnet18", "resnet34", "resnet50", "resnet101", "resnet152", "small"]


@dataclass(frozen=True)
class CnnSettings:
    """The CNN of captioning."""

    name: Name = setting("resnet18", "the network")
    weights: str | None = setting(None, "a Hub id, a file, or none; for a ResNet, timm/NAME.a1_in1k")
    finetune: bool = setting(False, "train a pretrained CNN too")
    size: int | None = setting(None, "side of the square that images become: 224, or 64 for small", ge=32, le=1024)
    grid: int | None = setting(None, "average the regions down to this many a side", ge=1)
    whole_image: bool = setting(False, "add the mean of the regions to their states; on for every new model")
    dropout: float = setting(0.3, "dropout on the regions", ge=0, lt=1)

    @property
    def source(self) -> str | None:
        if self.weights is None:
            return None if self.name == "small" else f"timm/{self.name}.a1_in1k"
        return None if self.weights == "none" else self.weights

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
