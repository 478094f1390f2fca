"""What a pretrained folder holds beside its backbone: the heads, and the projection of its teacher's states."""

from dataclasses import dataclass, field
from typing import Any

from safetensors import torch as safetensors
from torch import Tensor

from toolkit.config.paths import without_folders
from toolkit.model.folder import PRETRAINING, ModelFolder
from toolkit.training.pretraining.projection import Projection


@dataclass
class Pretrained:
    """`teacher` and `layers` say whose states `projection` is for."""

    teacher: str | None = None
    layers: list[int] = field(default_factory=list)
    projection: Projection | None = None
    heads: dict[str, Tensor] = field(default_factory=dict)
    sentence_teacher: str | None = None

    def config(self) -> dict[str, Any]:
        teachers = {"teacher": self.teacher, "sentence_teacher": self.sentence_teacher}
        return {role: name and without_folders(name) for role, name in teachers.items()} | {"layers": self.layers}

    def files(self) -> dict[str, bytes]:
        tensors = {f"heads.{name}": weight.cpu().contiguous() for name, weight in self.heads.items()}
        if self.projection:
            tensors |= vars(self.projection)
        return {PRETRAINING: safetensors.save(tensors)}


def read_pretrained(folder: ModelFolder) -> Pretrained:
    """Empty for a folder that `pretrain` didn't write."""
    if "pretraining" not in folder.config:
        return Pretrained()
    with folder.reading(PRETRAINING) as file:
        tensors = {name: tensor.float() for name, tensor in safetensors.load(file.read_bytes()).items()}
        projection = Projection(tensors.pop("mean"), tensors.pop("axes")) if "axes" in tensors else None
        heads = {name.removeprefix("heads."): weight for name, weight in tensors.items()}
        stored = folder.config["pretraining"]
        return Pretrained(stored["teacher"], stored["layers"], projection, heads, stored.get("sentence_teacher"))
