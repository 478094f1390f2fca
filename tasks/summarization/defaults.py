"""The settings that suit summaries."""

from typing import Any

from toolkit.config.defaults import Workload, batch_for, epochs_for

from .._generation.defaults import PairDefaults


class SummarizationDefaults(PairDefaults):
    public_set = "samsum"
    # On a few hundred summaries, ROUGE is noisier than the gain of an epoch.
    validation_records = 1000

    validation_cost = 1.0

    def for_data(self, data: Workload) -> dict[str, Any]:
        small = data.words < 100_000
        return {
            "epochs": epochs_for(data.words, 20_000_000, 4, 25),
            "backbone": {"embedding": 128 if small else 192, "dropout": 0.15},
            "decoder": {"hidden": 128 if small else 256},
            # A summary of a sentence or two has no need to say even a pair of words twice.
            "search": {"no_repeat_ngram": 2 if data.state.usual < 200 else 3, "length_penalty": 1.3},
            "training": {"batch_tokens": batch_for(data.words // 2, 4000)},
        }
