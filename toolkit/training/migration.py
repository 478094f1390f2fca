"""Checkpoints of format 1, whose averaging, best weights and counters weren't Lightning's."""

from math import inf
from typing import Any

import torch
from pytorch_lightning import Trainer

from toolkit.training.base_module import BaseModule
from toolkit.training.callbacks.averaging import UPDATE_EVERY


def identity_of(checkpoint: dict[str, Any]) -> dict[str, str]:
    return dict(checkpoint["pace"]["identity"] if "pace" in checkpoint else checkpoint["identity"])


def migrate(checkpoint: dict[str, Any], module: BaseModule) -> None:
    """In place, before Lightning hands each part to its owner."""
    if "training" not in checkpoint:
        return
    old = checkpoint.pop("training")
    steps = old["steps"]
    checkpoint["history"] = old["history"]

    # The average was a list of the trainable weights.
    trainable = [name for name, weight in module.named_parameters() if weight.requires_grad]
    checkpoint["current_model_state"] = checkpoint["state_dict"]
    if module.settings.average * steps > UPDATE_EVERY:
        checkpoint["state_dict"] = checkpoint["state_dict"] | dict(zip(trainable, old["average"], strict=True))
    checkpoint["averaging_state"] = {"n_averaged": torch.tensor(steps)}

    best_score = old["best_score"] if old["best"] else -inf
    best = {f"network.{name}": weight for name, weight in old["best"].items()}
    callbacks = checkpoint.setdefault("callbacks", {})
    callbacks["PolynomialAveraging"] = {"latest_update_step": steps}
    callbacks["BestWeights"] = {"score": best_score, "weights": best}
    callbacks["GradientBalancing"] = old.get("levels", {})

    if "pace" in checkpoint and module._trainer:  # written by `fit`, and not by a user's Trainer
        run = checkpoint["pace"]
        callbacks["Deadline"] = {"time_elapsed": {"train": run["seconds"]}}
        callbacks["LateEarlyStopping"] = {
            "best_score": torch.tensor(best_score),
            "wait_count": old["stale"],
            "stopped": run["stopped_early"],
        }
        checkpoint["loops"] = {"fit_loop": _loop_state(module.trainer, steps)}
        checkpoint["global_step"] = steps


def _loop_state(trainer: Trainer, steps: int) -> dict[str, Any]:
    """That of a Trainer which has finished this many steps of its first epoch."""
    state = trainer.fit_loop.state_dict()
    for span in ("total", "current"):
        state["epoch_progress"][span].update(ready=1, started=1)
        state["epoch_loop.batch_progress"][span].update(ready=steps, started=steps, processed=steps, completed=steps)
        optimizer = state["epoch_loop.automatic_optimization.optim_progress"]["optimizer"]
        optimizer["step"][span].update(ready=steps, completed=steps)
    state["epoch_loop.state_dict"]["_batches_that_stepped"] = steps
    return state
