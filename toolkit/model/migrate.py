"""What earlier releases stored, brought to today's format as it is read. No other file knows of an earlier format."""

import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Any

from safetensors import numpy as safetensors

from toolkit.config.settings import merge, without_folders
from toolkit.io.term_tables import without_language_header
from toolkit.io.writing import cache_folder, write_atomically
from toolkit.text.vectors import Vectors
from toolkit.text.vocabulary import word_hash
from toolkit.text.words import COARSE

FORMAT_VERSION = 3
_ALL_TASKS = "ner,sentiment,qa,translation,summarization,captioning"
_TAGGERS = ("ner", "sentiment")
_PAIR_WRITERS = ("translation", "summarization")
# Format 2's `en`, less its weights, which a checkpoint has, and its two tables, which are those of Hub models.
_OLD_ENGLISH = Path(__file__).with_name("english_of_format_2")
_OLD_ENGLISH_IN_CACHE = "backbones/en-6bdad8010da8"
_AVERAGED_EVERY = 4
# Format 1 counted no head's steps. One more step doesn't change this count, so all heads keep pulling alike.
_UNCOUNTED_STEPS = 2.0**60


# Model folders and exports.


def upgraded_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """A model's config, from its folder or a checkpoint. It keeps reading text as it was trained to."""
    version = config["format_version"]
    if version >= FORMAT_VERSION:
        return dict(config)
    implied: dict[str, Any] = {"checksums": {}, "backbone": {"fold": False}}
    if version < 2:
        implied = merge(implied, {"runtime": "onnx" if "graphs" in config else "torch"})
        implied["backbone"]["splitter"] = COARSE
    upgraded = merge(implied, config)
    for head in upgraded["heads"].values():
        _upgrade_head(head)
    for facts in upgraded.get("run", {}).get("heads", {}).values():
        facts["data"] = without_folders(facts.get("data", ""))  # an export would pass a path on
    return upgraded


def _upgrade_head(head: dict[str, Any]) -> None:
    settings = head["settings"]
    state = head["state"]
    head["state_files"] = {}
    head["users_text"] = []
    if "decoder" in settings:
        state["shortlist"] = state.pop("writable", None)
    if "names" in settings:
        settings["names"].setdefault("code_switch", 0.0)
    if "cnn" in settings:
        settings["cnn"].setdefault("whole_image", False)
    if "search" in settings and "familiar" in state:
        state["familiar_hashes"] = " ".join(sorted(map(word_hash, state.pop("familiar").split())))
    if glossary := settings.get("search", {}).get("glossary"):
        settings["search"]["glossary"] = without_language_header(glossary, state.get("languages", []))
        head["users_text"].append("a glossary")
    if state.get("terms_tsv"):
        head["users_text"].append("a term list")
        if head["task"] in _TAGGERS:  # a user's subclass kept its list in config.json
            head["state_files"]["terms_tsv"] = state["terms_tsv"]


# Config files and stopped runs.


def upgraded_settings(options: Mapping[str, Any]) -> dict[str, Any]:
    """A config file's or a run's options, with `training.own_layers` as what it did to the heads."""
    training = options.get("training")
    if not isinstance(training, Mapping) or "own_layers" not in training:
        return dict(options)
    upgraded = dict(options) | {"training": upgraded_training(training)}
    if str(training["own_layers"]).lower() == "false" and not _tasks_of(options).isdisjoint(("all", *_PAIR_WRITERS)):
        return merge({"decoder": {"own_layer": False}}, upgraded)
    return upgraded


def _tasks_of(options: Mapping[str, Any]) -> set[str]:
    listed = options.get("tasks", {})
    return {*options.get("task", "").split(","), *listed, *(own.get("task") for own in listed.values())}


def upgraded_training(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The `--training.*` settings, which a checkpoint holds too."""
    return {name: value for name, value in settings.items() if name != "own_layers"}


def upgraded_run(record: Mapping[str, Any]) -> dict[str, Any]:
    """A run's record. Its checkpoint fits only the network that its release built from these options."""
    version = record.get("format_version", 1)
    if version >= FORMAT_VERSION:
        return dict(record)
    options = record["options"]
    is_fit = "task" in options or "tasks" in options or "text" not in options
    implied: dict[str, Any] = {}
    if "init" not in options:
        implied = {"backbone": {"fold": False, "piece_count": 2} | ({"splitter": COARSE} if version < 2 else {})}
        if is_fit:
            implied["init"] = "none"
        elif "teacher" in options:
            implied["embeddings"] = [options["teacher"]]
    if options.get("task") == "all":
        options = options | {"task": _ALL_TASKS}
    if "captioning" in _tasks_of(options) and not _has_captioner(options.get("init")):
        implied["cnn"] = {"grid": None} | ({"name": "resnet18"} if _names_data(options) else {})
    if version < 2:
        implied["training"] = {"own_layers": False}
    return dict(record) | {"options": upgraded_settings(merge(implied, options))}


def _has_captioner(folder: str | None) -> bool:
    """A run that starts from one takes its CNN."""
    if not folder or not (file := Path(folder, "config.json")).is_file():
        return False
    return any("cnn" in head["settings"] for head in json.loads(file.read_text("utf-8"))["heads"].values())


def _names_data(options: Mapping[str, Any]) -> bool:
    """Whether the captioner has other data than the built-in sample, which has a CNN of its own."""
    heads = [own for name, own in options.get("tasks", {}).items() if own.get("task", name) == "captioning"]
    return any(own.get(source) for own in (options, *heads) for source in ("data", "train", "val", "test", "text"))


def upgrade_run_files(record: Mapping[str, Any], checkpoints: Path) -> str | None:
    """Before a run goes on. If today's shipped backbone isn't the one it began with, gives the folder that now is."""
    if record.get("format_version", 1) >= FORMAT_VERSION:
        return None
    cache = checkpoints / f"cache-{record['id']}"
    if (cache / "text.digest").exists():
        write_atomically(cache / "digest.json", json.dumps((cache / "text.digest").read_text("utf-8")).encode())
    if (cache / "seconds.txt").exists():
        shutil.copyfile(cache / "seconds.txt", cache / "seconds.json")

    # With no checkpoint, nothing was trained yet, and today's `en` will do.
    checkpoint = checkpoints / f"last-{record['id']}.ckpt"
    if record["options"].get("init") != "en" or not checkpoint.exists():
        return None
    folder = checkpoints / f"init-{record['id']}"
    if (cache_folder() / _OLD_ENGLISH_IN_CACHE / "config.json").exists():
        shutil.copytree(cache_folder() / _OLD_ENGLISH_IN_CACHE, folder, dirs_exist_ok=True)
    else:
        for name, content in _old_english(checkpoint).items():
            write_atomically(folder / name, content)
    return folder.name


def _old_english(checkpoint: Path) -> dict[str, bytes]:
    import torch

    from toolkit.io.vector_files import Compaction, embedding_table

    state = torch.load(checkpoint, "cpu", weights_only=True)["state_dict"]
    weights = {name.removeprefix("network."): weight.numpy() for name, weight in state.items()}
    config = json.loads((_OLD_ENGLISH / "config.json").read_bytes())
    compactions = safetensors.load_file(_OLD_ENGLISH / "compactions.safetensors")
    files = {
        "tokenizer.json": (_OLD_ENGLISH / "tokenizer.json").read_bytes(),
        "model.safetensors": safetensors.save(
            {name: weights[name] for name in weights if name.startswith("backbone.")}
        ),
        "pretraining.safetensors": safetensors.save({}),
        "config.json": json.dumps(config | {"checksums": {}}).encode(),
    }
    for index, entry in enumerate(config["vectors"]):
        compaction = Compaction(compactions[f"{index}.mean"], compactions[f"{index}.axes"].astype("float32"))
        tokenizer, table = embedding_table(entry["hub_model"])
        vectors = Vectors(tokenizer, compaction(table), whole_words=False)
        files[f"vectors/table-{index}.safetensors"] = safetensors.save(vectors.arrays())
        files[f"vectors/tokenizer-{index}.json"] = tokenizer.to_str().encode()
    return files


# Checkpoints.


def resume_point(checkpoint: Mapping[str, Any]) -> tuple[int, dict[str, str | None]]:
    """A checkpoint's step, and what its run must find unchanged. None stands for what can't be compared."""
    is_first_format = "pace" in checkpoint
    identity = dict(checkpoint["pace"]["identity"] if is_first_format else checkpoint["identity"])
    if checkpoint.get("config", {}).get("format_version", 1) < FORMAT_VERSION:
        # A teacher's labels are named by settings that have grown since. The text that it labels is still compared.
        identity |= {name: None for name in identity if "the teacher's data" in name}
    return int(checkpoint["training"]["steps"] if is_first_format else checkpoint["global_step"]), identity


def upgrade_checkpoint(checkpoint: dict[str, Any], module: Any) -> None:
    """In place, before Lightning hands each part to its owner. Format 1 had its own averaging and counters."""
    if "training" not in checkpoint:
        return
    import torch

    old = checkpoint.pop("training")
    steps = old["steps"]
    checkpoint["history"] = old["history"]

    # The average was a list of the trainable weights.
    trainable = [name for name, weight in module.named_parameters() if weight.requires_grad]
    checkpoint["current_model_state"] = checkpoint["state_dict"]
    if module.settings.average * steps > _AVERAGED_EVERY:
        checkpoint["state_dict"] = checkpoint["state_dict"] | dict(zip(trainable, old["average"], strict=True))
    checkpoint["averaging_state"] = {"n_averaged": torch.tensor(steps)}

    best_score = old["best_score"] if old["best"] else -inf
    best = {f"network.{name}": weight for name, weight in old["best"].items()}
    callbacks = checkpoint.setdefault("callbacks", {})
    callbacks["PolynomialAveraging"] = {"latest_update_step": steps}
    callbacks["BestWeights"] = {"score": best_score, "weights": best}
    callbacks["GradientBalancing"] = {
        head: old.get("levels", {}).get(head, {}) | {"steps": _UNCOUNTED_STEPS} for head in module.network.tasks
    }
    if "pace" not in checkpoint:  # written by a user's Trainer, and not by `fit`
        return
    callbacks["Deadline"] = {"time_elapsed": {"train": checkpoint["pace"]["seconds"]}}
    callbacks["LateEarlyStopping"] = {
        "best_score": torch.tensor(best_score),
        "wait_count": old["stale"],
        "stopped": checkpoint["pace"]["stopped_early"],
    }
    checkpoint["global_step"] = steps
    with suppress(RuntimeError):  # `load_from_checkpoint` has no Trainer
        checkpoint["loops"] = {"fit_loop": _after_steps(module.trainer.fit_loop.state_dict(), steps)}


def _after_steps(loop: dict[str, Any], steps: int) -> dict[str, Any]:
    """The state of a Trainer's loop that has finished this many steps of its first epoch."""
    for span in ("total", "current"):
        loop["epoch_progress"][span].update(ready=1, started=1)
        loop["epoch_loop.batch_progress"][span].update(ready=steps, started=steps, processed=steps, completed=steps)
        optimizer = loop["epoch_loop.automatic_optimization.optim_progress"]["optimizer"]
        optimizer["step"][span].update(ready=steps, completed=steps)
    loop["epoch_loop.state_dict"]["_batches_that_stepped"] = steps
    return loop
