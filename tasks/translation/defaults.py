"""The settings that suit translation."""

from typing import Any

from toolkit.config.defaults import Workload, batch_for, epochs_for

from .._generation.defaults import PairDefaults


class TranslationDefaults(PairDefaults):
    public_set = "multi30k"

    def for_data(self, data: Workload) -> dict[str, Any]:
        small = data.words < 50_000
        return {
            "epochs": epochs_for(data.words, 9_000_000, 4, 25),
            "backbone": {
                "embedding": 128 if small else 256,
                "dropout": 0.15,
                "vocabulary": 6000 if data.words < 3e6 else 12_000,
            },
            "decoder": {"hidden": 128 if small else 256, "max_source": 200},
            "names": {"code_switch": 0.05},
            "training": {"batch_tokens": batch_for(data.words // 2, 2400), "average": 0.05},
        }
