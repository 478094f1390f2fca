"""A model folder's README."""

from collections.abc import Mapping
from textwrap import indent
from typing import Any

from toolkit.console import score_table, shell_word
from toolkit.io.rows import Scores
from toolkit.model.folder import BACKBONES
from toolkit.registry import TASKS


def model_card(config: Mapping[str, Any], metrics: Mapping[str, Scores]) -> str:
    backbone = config["backbone"]
    run = config.get("run", {})
    directions = "bidirectional " if backbone["bidirectional"] else ""
    parts = [
        "# A gru-toolkit model",
        f"It was written by gru-toolkit {config['toolkit_version']}. "
        f"The backbone has {backbone['layers']} {directions}`{backbone['cell']}` layer(s) of width "
        f"{backbone['hidden']}{', and pretrained vectors' if config['vectors'] else ''}. "
        "The terms of its training data, its vectors and any teacher apply to it.",
    ]
    for name, head in config["heads"].items():
        facts = run.get("heads", {}).get(name, {})
        lines = [f"{name} (task {head['task']})"]
        if facts.get("records"):
            lines.append(f"trained on {facts['data']} ({facts['records']:,} records)")
        if "teaching" in facts:
            lines += _distillation_lines(facts["teaching"])
        if name in metrics:
            lines += ["", score_table(f"{facts.get('scored_on', 'stored')} scores", metrics[name])]
        # An indented block, so that names and labels from the data stay text.
        parts += ["## Head", indent("\n".join(lines), "    ")]
    if run.get("init") in BACKBONES:
        parts.append(
            f"It starts from the toolkit's backbone `{run['init']}`, whose card credits its text and teachers."
        )
    if "pretraining" in config and "words" in run:
        lines = [f"pretrained on {run['words']:,} words of {', '.join(run['text'])}, for {run['epochs']} epochs"]
        if "explained_variance" in run:
            own = config["pretraining"]
            lines.append(f"taught by layers {own['layers']} of {own['teacher']}")
            lines.append(f"explains {run['explained_variance']}% of their states' variance, on held-out text")
        if sentence_teacher := config["pretraining"].get("sentence_teacher"):
            lines.append(f"its sentence vectors were taught by {sentence_teacher}")
        if "table_teachers" in run:
            lines.append(f"its word table holds the states of {' and '.join(run['table_teachers'])}")
        parts += ["## Pretraining", indent("\n".join(lines), "    ")]
    if stored := users_text(config):
        parts += ["## Before you share it", f"As its maker asked, this folder holds {', and '.join(stored)}."]
    use = predict_command("THIS_FOLDER", config)
    parts += ["## Use", "    " + (use if config["heads"] else "toolkit.Backbone.from_pretrained(THIS_FOLDER)")]
    if "graphs" in config:
        if config["native"] == list(config["heads"]):
            needs = "the toolkit's native engine, which its slim install has: `pip install ./slim` in its folder"
        else:
            needs = 'ONNX Runtime: `pip install "./slim[onnx]"` in the toolkit\'s folder'
        parts.append(f"This export needs no torch. It runs on {needs}. Any scores above are its source model's.")
    return "\n\n".join(parts) + "\n"


def predict_command(folder: str, config: Mapping[str, Any]) -> str:
    """One that works for this model as it stands."""
    heads = config["heads"]
    task = f" --task {next(iter(heads))}" if len(heads) > 1 else ""
    trust = "" if all(head["task"] in TASKS for head in heads.values()) else " --trust-code"
    return f"python -m toolkit predict {shell_word(folder)}{task}{trust} --input FILE"


def users_text(config: Mapping[str, Any]) -> list[str]:
    """What a folder holds of its maker's own text, because they asked for it."""
    run = config.get("run", {})
    holds: dict[str, Any] = {what: True for head in config["heads"].values() for what in head["users_text"]}
    holds["the test records in held-out/"] = run.get("held_out")
    holds["rare words among its tokenizer's pieces"] = config["backbone"]["piece_count"] and not run.get("init")
    return [what for what, is_held in holds.items() if is_held]


def _distillation_lines(facts: Mapping[str, Any]) -> list[str]:
    lines = [
        f"taught by {facts['teacher']}, on {facts['records']:,} inputs of {facts['text']}",
        "those inputs are model-labelled: their labels are the teacher's, and nobody checked them",
    ]
    compared = facts.get("comparison")
    if compared and compared["teacher"]["score"] is not None:
        lines.append(
            f"{compared['metric']} on the same {compared['records']:,} records: the teacher "
            f"{compared['teacher']['score']:.2f}, this model {compared['student']['score']:.2f}"
        )
    return lines
