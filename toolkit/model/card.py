"""A model folder's README."""

from collections.abc import Mapping
from textwrap import indent
from typing import Any

from toolkit.console import score_table
from toolkit.data.rows import Scores
from toolkit.model.shipped import BACKBONES


def model_card(config: Mapping[str, Any], metrics: Mapping[str, Scores]) -> str:
    backbone = config["backbone"]
    run = config.get("run", {})
    directions = "bidirectional " if backbone["bidirectional"] else ""
    parts = [
        "# A gru-toolkit model",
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
            lines += _teaching_lines(facts["teaching"])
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
    use = "python -m toolkit predict THIS_FOLDER --input FILE"
    parts += ["## Use", "    " + (use if config["heads"] else "toolkit.Backbone.from_pretrained(THIS_FOLDER)")]
    if "graphs" in config:
        native = "the toolkit's native engine, or where that isn't built on " if config["runtime"] == "native" else ""
        parts.append(
            f"This export runs on {native}ONNX Runtime, without torch: `pip install -r requirements.txt`, then "
            "install the toolkit with `--no-deps`. Any scores above are those of the model that it was made from."
        )
    return "\n\n".join(parts) + "\n"


def users_text(config: Mapping[str, Any]) -> list[str]:
    """What a folder holds of its maker's own text, because they asked for it."""
    heads = config["heads"].values()
    run = config.get("run", {})
    holds = {
        "a term list": any(head["state"].get("terms_tsv") for head in heads),
        "a glossary": any(head["settings"].get("search", {}).get("glossary") for head in heads),
        "the test records in held-out/": run.get("held_out"),
        "rare words among its tokenizer's pieces": config["backbone"]["piece_count"] and not run.get("init"),
    }
    return [what for what, is_held in holds.items() if is_held]


def _teaching_lines(facts: Mapping[str, Any]) -> list[str]:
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
