"""The teachers of translation."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch

from toolkit.config.groups import DistillationSettings
from toolkit.distillation.hub_models import hub_config
from toolkit.distillation.labeller import Distillation, Labeller, PseudoLabel
from toolkit.distillation.prompt import Prompt
from toolkit.errors import UserError
from toolkit.io.languages import language_code
from toolkit.io.rows import Record

from .._generation.distillation import HubWriter, WritingPrompt, own_tasks, writes_from_text
from .task import TranslationTask


class TranslationDistillation(Distillation[TranslationTask]):
    example = "google-t5/t5-small"

    def does_task(self, config: Any) -> bool:
        return writes_from_text(config)

    def hub_labeller(self, name: str, settings: DistillationSettings, device: torch.device) -> Labeller:
        pairs = {key: own for key, own in own_tasks(hub_config(name)).items() if key.startswith("translation")}
        if settings.prompt is not None:
            own = next((own for own in pairs.values() if own.get("prefix", "").strip() == settings.prompt.strip()), {})
            return HubWriter(name, own, 2, settings, device)
        wanted = "translation_" + "_to_".join(map(language_code, self.task.state.languages))
        if wanted not in pairs and any("prefix" in own for own in pairs.values()):
            prompts = ", ".join(f'"{own["prefix"]}"' for own in pairs.values() if "prefix" in own)
            raise UserError(f"{name} must be told what to translate into. Give --teaching.prompt one of: {prompts}.")
        return HubWriter(name, pairs.get(wanted, {}), 2, settings, device)

    def prompts(self, labels: Mapping[str, str], labelled: Iterator[Record], is_guided: bool) -> list[Prompt]:
        languages = self.task.state.languages
        if not (languages or is_guided):
            raise UserError('Say what to translate into, as in --teaching.prompt "Translate into German."')
        into = f" into the language {languages[1]}" if languages else ", into the language of any examples"
        return [WritingPrompt(f"Translate the whole source{into}.", "translation")]

    def records(self, given: Record, pseudo_label: PseudoLabel) -> list[Record]:
        """The translation of a text's beginning would teach the student to stop early."""
        return [] if pseudo_label.get("truncated") else super().records(given, pseudo_label)
