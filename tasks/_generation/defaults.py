"""The settings that suit every task that writes text."""

from typing import Any

from toolkit.config.defaults import Defaults


class GeneratingDefaults(Defaults):
    validation_records = 500
    validation_cost = 2.0
    likes_vectors = False

    def for_frozen_backbone(self, is_pretrained: bool) -> dict[str, object]:
        return {"decoder": {"share_embeddings": False}}

    def for_validation(self) -> dict[str, Any]:
        return {"beam": 1, "n_best": 1}


class PairDefaults(GeneratingDefaults):
    """For tasks whose input is text too."""

    def for_shared_backbone(self) -> dict[str, Any]:
        return {"decoder": {"own_layer": True}}
