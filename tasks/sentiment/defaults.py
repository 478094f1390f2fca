"""The settings that suit sentiment data."""

from typing import Any

from toolkit.config.defaults import Workload
from toolkit.config.settings import merge

from .._tagging.defaults import TaggingDefaults


class SentimentDefaults(TaggingDefaults):
    public_set = "rest14"

    def for_data(self, data: Workload) -> dict[str, Any]:
        defaults = super().for_data(data)
        if not data.state.every_word:
            return defaults
        # A word's own polarity is a fact about the word, so here memorizing is the point.
        tagger = {"hide_spelling": 0.0, "hide_word": 0.0, "miss_cost": 0.0, "adversarial": 0.0}
        backbone = {"vocabulary": 30_000, "embedding": 64, "hidden": 64, "layers": 1, "dropout": 0.1}
        return merge(
            defaults,
            {"epochs": min(defaults["epochs"], 6 + 500_000 // data.words), "backbone": backbone, "tagger": tagger},
        )
