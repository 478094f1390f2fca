"""The teachers of summarization."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch

from toolkit.config.groups import DistillationSettings
from toolkit.distillation.hub_models import hub_config
from toolkit.distillation.labeller import Distillation, Labeller
from toolkit.distillation.prompt import Prompt
from toolkit.io.rows import Record

from .._generation.distillation import HubWriter, WritingPrompt, own_tasks, writes_from_text
from .task import SummarizationTask


class SummarizationDistillation(Distillation[SummarizationTask]):
    example = "facebook/bart-large-cnn"

    def does_task(self, config: Any) -> bool:
        return writes_from_text(config)

    def prompts(self, labels: Mapping[str, str], labelled: Iterator[Record], is_guided: bool) -> list[Prompt]:
        return [WritingPrompt("Summarize the source briefly, in its own language, and as any examples do.", "summary")]

    def hub_labeller(self, name: str, settings: DistillationSettings, device: torch.device) -> Labeller:
        return HubWriter(name, own_tasks(hub_config(name)).get("summarization", {}), 0.5, settings, device)
