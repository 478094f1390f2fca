"""The teachers of summarization."""

from typing import Any

import torch

from toolkit.config.groups import DistillationSettings
from toolkit.distillation.hub_models import hub_config
from toolkit.distillation.labeller import Distillation, Labeller

from .._generation.distillation import HubWriter, own_tasks, writes_from_text
from .task import SummarizationTask


class SummarizationDistillation(Distillation[SummarizationTask]):
    example = "facebook/bart-large-cnn"

    def does_task(self, config: Any) -> bool:
        return writes_from_text(config)

    def hub_labeller(self, name: str, settings: DistillationSettings, device: torch.device) -> Labeller:
        return HubWriter(name, own_tasks(hub_config(name)).get("summarization", {}), 0.5, settings, device)
