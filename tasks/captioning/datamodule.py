"""The Lightning data module of captioning."""

from hashlib import blake2b

import numpy as np
import torch

from toolkit.nn import Encoder, Head

from .._generation.datamodule import GeneratingDataModule
from .cache import RegionCache
from .distillation import CaptioningDistillation
from .head import CaptionHead
from .images import pixels
from .task import CaptioningTask

__all__ = ["CaptioningDataModule"]


class CaptioningDataModule(GeneratingDataModule):
    task_kind = CaptioningTask
    distillation_kind = CaptioningDistillation
    task: CaptioningTask

    def make_examples(self, backbone: Encoder, head: Head) -> None:
        super().make_examples(backbone, head)
        assert isinstance(head, CaptionHead)
        settings = self.task.settings.cnn
        if not settings.is_frozen:
            return
        key = blake2b(repr((settings.name, settings.side, head.cnn.side)).encode(), digest_size=12)
        for weight in head.cnn.state_dict().values():
            key.update(weight.cpu().numpy().tobytes())
        home = head.places.weight.device
        device = self.device or home

        def encode(paths: list[str]) -> np.ndarray:
            with torch.no_grad():
                batch = {"pixels": torch.from_numpy(pixels(paths, settings.side)).to(device)}
                return head.look(backbone, batch)["regions"].cpu().numpy()

        self.task.cache = RegionCache(key.hexdigest(), head.cnn.side**2 * head.cnn.width)
        head.cnn.to(device)
        self.task.cache.fill((record["image"] for store in self.splits.parts.values() for record in store), encode)
        head.cnn.to(home)

    def close(self) -> None:
        self.task.cache = None  # a trained model must look at the files as they are then
        super().close()
