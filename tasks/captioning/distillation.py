"""The teachers of captioning."""

from typing import Any

import torch

from toolkit.config.groups import DistillationSettings
from toolkit.distillation.hub_models import hub_image_processor, hub_model, hub_tokenizer, teacher_dtype
from toolkit.distillation.labeller import Distillation, Labeller, PseudoLabel
from toolkit.io.rows import Record

from .._generation.distillation import search_options
from .images import open_image
from .task import CaptioningTask

# Models that write from an image alone, with no prompt.
_KINDS = ("vision-encoder-decoder", "blip")
_BATCH = 8
_LEAST_SIDE = 384
_LONGEST_CAPTION = 50


class HubCaptioner(Labeller):
    chunk_characters = 1000  # of paths

    def __init__(self, name: str, settings: DistillationSettings, device: torch.device) -> None:
        self._model = hub_model(name, "AutoModelForImageTextToText", dtype=teacher_dtype(device)).to(device).eval()
        self._processor = hub_image_processor(name)
        self._tokenizer = hub_tokenizer(name, needs_offsets=False)
        self._options = search_options({"max_length": _LONGEST_CAPTION}, settings)

    @torch.inference_mode()
    def label(self, inputs: list[Record]) -> list[PseudoLabel]:
        captions = []
        for start in range(0, len(inputs), _BATCH):
            images = [open_image(record["image"], _LEAST_SIDE) for record in inputs[start : start + _BATCH]]
            pixels = self._processor(images, return_tensors="pt").pixel_values.to(self._model.device, self._model.dtype)
            written = self._model.generate(pixel_values=pixels, **self._options)
            captions += self._tokenizer.batch_decode(written, skip_special_tokens=True)
        return [{"captions": [caption.strip()]} for caption in captions]


class CaptioningDistillation(Distillation[CaptioningTask]):
    example = "Salesforce/blip-image-captioning-base"

    def does_task(self, config: Any) -> bool:
        return config.model_type in _KINDS

    def hub_labeller(self, name: str, settings: DistillationSettings, device: torch.device) -> Labeller:
        return HubCaptioner(name, settings, device)
