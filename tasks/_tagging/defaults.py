"""The settings that suit tagged data."""

from typing import Any

from toolkit.config.defaults import Defaults, Workload, batch_for, epochs_for


class TaggingDefaults(Defaults):
    #: On small data, the share of spans that get another's words.
    swap_spans = 0.0

    def for_data(self, data: Workload) -> dict[str, Any]:
        small = data.words < 150_000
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

    def for_pretrained_backbone(self, data: Workload) -> dict[str, Any]:
        """It needs fewer epochs, and no adversarial noise, which would double the cost of its larger steps."""
        own = {"epochs": epochs_for(data.words, 1_500_000, 3, 15), "tagger": {"adversarial": 0.0}}
        return super().for_pretrained_backbone(data) | own

    def for_sample(self) -> dict[str, Any]:
        return {"epochs": 12, "tagger": {"adversarial": 0.0}}
