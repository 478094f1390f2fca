"""The teachers of translation."""

from typing import Any

import torch

from toolkit.config.groups import TeachingSettings
from toolkit.data.languages import language_code
from toolkit.data.rows import Record
from toolkit.errors import UserError
from toolkit.teaching.contract import Lesson, Teacher, Teaching
from toolkit.teaching.hub_models import hub_config

from .._generation.hub_teacher import HubWriter, own_tasks, writes_from_text
from .task import TranslationTask


class TranslationTeaching(Teaching[TranslationTask]):
    example = "google-t5/t5-small"

    def does_task(self, config: Any) -> bool:
        return writes_from_text(config)

    def hub_teacher(self, name: str, settings: TeachingSettings, device: torch.device) -> Teacher:
        pairs = {key: own for key, own in own_tasks(hub_config(name)).items() if key.startswith("translation")}
        if settings.prompt is not None:
            own = next((own for own in pairs.values() if own.get("prefix", "").strip() == settings.prompt.strip()), {})
            return HubWriter(name, own, 2, settings, device)
        wanted = "translation_" + "_to_".join(map(language_code, self.task.state.languages))
        if wanted not in pairs and any("prefix" in own for own in pairs.values()):
            prompts = ", ".join(f'"{own["prefix"]}"' for own in pairs.values() if "prefix" in own)
            raise UserError(f"{name} must be told what to translate into. Give --teaching.prompt one of: {prompts}.")
        return HubWriter(name, pairs.get(wanted, {}), 2, settings, device)

    def record(self, given: Record, lesson: Lesson) -> Record | None:
        """The translation of a text's beginning would teach the student to stop early."""
        return None if lesson.get("truncated") else super().record(given, lesson)
