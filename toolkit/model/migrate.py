"""What earlier releases stored, brought to today's format as it is read."""

from collections.abc import Mapping
from typing import Any

from toolkit.config.paths import without_folders
from toolkit.config.settings import merge
from toolkit.data.term_tables import without_language_header
from toolkit.text.vocabulary import word_hash
from toolkit.text.words import COARSE

FORMAT_VERSION = 3


def upgraded_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """A model's config, from its folder or a checkpoint. It keeps reading text as it was trained to."""
    version = config["format_version"]
    if version >= 3:
        return dict(config)
    implied: dict[str, Any] = {}
    if version < 2:
        implied = {"runtime": "onnx" if "graphs" in config else "torch", "backbone": {"splitter": COARSE}}
    upgraded = merge(implied, {"backbone": {"fold": False}}, config)
    for head in upgraded["heads"].values():
        _upgrade_head(head["task"], head["settings"], head["state"])
    for facts in upgraded.get("run", {}).get("heads", {}).values():
        facts["data"] = without_folders(facts.get("data", ""))  # an export would pass a path on
    return upgraded


def _upgrade_head(task: str, settings: dict[str, Any], state: dict[str, Any]) -> None:
    if task in ("translation", "summarization") and "familiar" in state:
        state["familiar_hashes"] = " ".join(sorted(map(word_hash, state.pop("familiar").split())))
    if task == "translation" and (glossary := settings.get("search", {}).get("glossary")):
        settings["search"]["glossary"] = without_language_header(glossary, state.get("languages", []))


def upgraded_options(record: Mapping[str, Any]) -> dict[str, Any]:
    """A stopped run's options. Its checkpoint fits only the network that its release built from them."""
    version = record.get("format_version", 1)
    options = dict(record["options"])
    if version >= FORMAT_VERSION:
        return options
    is_fit = "task" in options or "tasks" in options or "text" not in options
    implied: dict[str, Any] = {}
    if "init" not in options:
        implied = {"backbone": {"fold": False, "piece_count": 2} | ({"splitter": COARSE} if version < 2 else {})}
        if is_fit:
            implied["init"] = "none"
        elif "teacher" in options:
            implied["embeddings"] = [options["teacher"]]
    if version < 2:
        implied["training"] = {"own_layers": False}
    return merge(implied, options)
