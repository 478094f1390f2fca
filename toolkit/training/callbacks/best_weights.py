"""The weights with the best validation score."""

from math import inf
from typing import Any

from pytorch_lightning import Callback, Trainer
from torch import Tensor


class BestWeights(Callback):
    """Puts them back when fitting ends. `ModelCheckpoint` would leave them in a file, and write one at every gain.

    It must stand before weight averaging among the callbacks, to see the weights that were validated.
    """

    def __init__(self) -> None:
        self.score = -inf
        self.weights: dict[str, Tensor] = {}

    def on_validation_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.state.fn == "fit" and not trainer.sanity_checking and module.validation_score() >= self.score:
            self.score = module.validation_score()
            self.weights = {name: weight.to("cpu", copy=True) for name, weight in module.state_dict().items()}

    def on_fit_end(self, trainer: Trainer, module: Any) -> None:
        if self.weights:
            module.load_state_dict(self.weights)
        module.eval()

    def state_dict(self) -> dict[str, Any]:
        return {"score": self.score, "weights": self.weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.score = state["score"]
        self.weights = state["weights"]
