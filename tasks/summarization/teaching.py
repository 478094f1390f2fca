"""The teachers of summarization."""

from typing import Any

import torch

from toolkit.config.groups import TeachingSettings
from toolkit.teaching.contract import Teacher, Teaching
from toolkit.teaching.hub_models import hub_config

from .._generation.hub_teacher import HubWriter, own_tasks, writes_from_text
from .task import SummarizationTask


class SummarizationTeaching(Teaching[SummarizationTask]):
    example = "facebook/bart-large-cnn"

    def does_task(self, config: Any) -> bool:
        return writes_from_text(config)

    def hub_teacher(self, name: str, settings: TeachingSettings, device: torch.device) -> Teacher:
        return HubWriter(name, own_tasks(hub_config(name)).get("summarization", {}), 0.5, settings, device)
