"""The settings that suit questions."""

from typing import Any

from toolkit.config.defaults import Defaults, Workload, batch_for, epochs_for


class QaDefaults(Defaults):
    public_set = "squad"
    validation_records = 1500

    def for_data(self, data: Workload) -> dict[str, Any]:
        return {
            "epochs": epochs_for(data.words, 16_000_000, 3, 15),
            "backbone": {"hidden": 96, "layers": 1, "vocabulary": 4000, "dropout": 0.25},
            "training": {"batch_tokens": batch_for(data.words // 2, 5000)},
            "reader": {"hide_spelling": 0.5 if data.has_vectors else 0.2, "likeness": data.has_vectors},
        }

    def suits_shipped_backbone(self, data: Workload) -> bool:
        return True

    def for_pretrained_backbone(self, data: Workload) -> dict[str, Any]:
        """It is three times the work for each word, and has less to learn."""
        return super().for_pretrained_backbone(data) | {"epochs": epochs_for(data.words, 5_000_000, 3, 15)}
