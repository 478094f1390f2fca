"""Runs that an earlier release began. Format 1's averaging and counters weren't Lightning's, and `en` was another."""

import json
from collections.abc import Mapping
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Trainer
from safetensors import numpy as safetensors

from toolkit.data.embeddings import Compaction, embedding_table
from toolkit.data.writing import cache_folder
from toolkit.model.folder import PRETRAINING, WEIGHTS, holds_model, vector_files, write_model
from toolkit.text.vectors import Vectors
from toolkit.training.base_module import BaseModule
from toolkit.training.callbacks.averaging import UPDATE_EVERY
from toolkit.training.run_folder import RunFolder

# That backbone less its weights, which a checkpoint has, and its two tables, which are those of Hub models.
_OLD_ENGLISH = Path(__file__).with_name("english_of_format_2")
_OLD_ENGLISH_IN_CACHE = "backbones/en-6bdad8010da8"


def with_backbone_it_began_with(folder: RunFolder[Any]) -> Any:
    """The job. With no checkpoint, nothing was trained yet, and today's `en` will do."""
    job = folder.job
    if folder.began_in_format >= 3 or job.run.init != "en" or not folder.checkpoint.exists():
        return job
    path = cache_folder() / _OLD_ENGLISH_IN_CACHE
    if not holds_model(path):
        path = folder.cache / "en"
    if not holds_model(path):
        _rebuild_english(path, torch.load(folder.checkpoint, "cpu", weights_only=True)["state_dict"])
    return replace(job, run=replace(job.run, init=str(path)))


def _rebuild_english(path: Path, state: Mapping[str, torch.Tensor]) -> None:
    config = json.loads((_OLD_ENGLISH / "config.json").read_bytes())
    compactions = safetensors.load_file(_OLD_ENGLISH / "compactions.safetensors")
    weights = {name.removeprefix("network."): weight.numpy() for name, weight in state.items()}
    files = {
        "tokenizer.json": (_OLD_ENGLISH / "tokenizer.json").read_bytes(),
        WEIGHTS: safetensors.save({name: array for name, array in weights.items() if name.startswith("backbone.")}),
        PRETRAINING: safetensors.save({}),
    }
    for index, entry in enumerate(config["vectors"]):
        compaction = Compaction(compactions[f"{index}.mean"], compactions[f"{index}.axes"].astype("float32"))
        tokenizer, table = embedding_table(entry["hub_model"])
        files |= vector_files(Vectors(tokenizer, compaction(table), whole_words=False), index)
    write_model(path, config, files, overwrite=True)


def comparable(identity: Mapping[str, str], began_in_format: int) -> dict[str, str]:
    """A teacher's labels are named by settings that have grown since. The text that it labels is still compared."""
    return {name: own for name, own in identity.items() if began_in_format >= 3 or "the teacher's data" not in name}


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
