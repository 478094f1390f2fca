"""The settings that suit tagged data."""

from typing import Any

from toolkit.config.defaults import Defaults, Workload, batch_for, epochs_for
from toolkit.config.settings import merge

_SMALL_WORDS = 150_000


class TaggingDefaults(Defaults):
    #: On small data, the share of spans that get another's words.
    swap_spans = 0.0

    def for_data(self, data: Workload) -> dict[str, Any]:
        small = data.words < _SMALL_WORDS
        novelty = data.state.novelty
        tagger = {
            "hide_spelling": round(0.5 + 0.5 * novelty, 2) if data.has_vectors else 0.2,
            "hide_word": 0.06,
            "swap_spans": self.swap_spans if small else 0.0,
            "adversarial": 0.08 if small else 0.0,
            "miss_cost": round(7 * novelty**2, 1),
        }
        return {
            "epochs": epochs_for(data.words, 5_000_000, 3, 25),
            "backbone": {"vocabulary": 3000},
            "training": {"batch_tokens": batch_for(data.words, 2000), "average": 0.15},
            "tagger": tagger,
        }

    def suits_shipped_backbone(self, data: Workload) -> bool:
        return not data.state.every_word

    def for_pretrained_backbone(self, data: Workload) -> dict[str, Any]:
        """It memorizes less and misses less than a new one, so it needs less noise and less of a push to recall."""
        tagger = {
            "hide_spelling": 0.4,
            "swap_spans": 0.4 if data.words < _SMALL_WORDS else 0.0,
            "adversarial": 0.0,
            "miss_cost": round(3.5 * data.state.novelty**2, 1),
        }
        own = {"epochs": epochs_for(data.words, 1_500_000, 3, 20), "training": {"average": 0.3}}
        # Where every word has a label, memorizing is the point.
        return merge(super().for_pretrained_backbone(data), own, {} if data.state.every_word else {"tagger": tagger})

    def for_frozen_backbone(self, is_pretrained: bool) -> dict[str, Any]:
        """States that no task has shaped are too raw for a linear layer. Frozen weights expect little word dropout."""
        return {"tagger": {"own_layer": True, "hide_spelling": 0.25}} if is_pretrained else {}

    def for_sample(self) -> dict[str, Any]:
        return {"epochs": 12, "tagger": {"adversarial": 0.0}}
