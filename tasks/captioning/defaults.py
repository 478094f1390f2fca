"""The settings that suit captions."""

from typing import Any

from toolkit.config.defaults import Workload, epochs_for

from .._generation.defaults import GeneratingDefaults


class CaptionDefaults(GeneratingDefaults):
    public_set = "flickr8k"
    validation_cost = 0.8

    def for_data(self, data: Workload) -> dict[str, Any]:
        small = data.words < 30_000
        return {
            "epochs": epochs_for(data.words, 5_000_000, 4, 20),
            "backbone": {"embedding": 128 if small else 256, "layers": 1, "vocabulary": 4000},
            "decoder": {
                "hidden": 128 if small else 256,
                "dropout": 0.25,
                "hide_previous": 0.1,
                "label_smoothing": 0.05,
            },
            "cnn": {"whole_image": True},
            "search": {"beam": 3},
            "training": {"batch_tokens": 500 if small else 2400},
        }

    def for_sample(self) -> dict[str, Any]:
        return {"epochs": 14, "cnn": {"name": "small", "dropout": 0.0}, "decoder": {"dropout": 0.1}}
