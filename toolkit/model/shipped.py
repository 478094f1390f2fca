"""The backbones that ship with the toolkit.

A shipped backbone is a model folder in half precision, less its frozen vectors, which are a Hub model's and not ours to
ship. On first use they are fetched and checked, and a whole folder is put together in the user's cache.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from safetensors import numpy as safetensors

from toolkit.console import log
from toolkit.data.embeddings import Compaction, embedding_table
from toolkit.data.hub import model_file
from toolkit.data.writing import cache_folder
from toolkit.errors import UserError
from toolkit.model.folder import (
    PRETRAINING,
    WEIGHTS,
    ModelFolder,
    file_checksum,
    holds_model,
    vector_files,
    write_model,
)
from toolkit.text.vectors import Vectors

SHIPPED = Path(__file__).with_name("backbones")
COMPACTIONS = "compactions.safetensors"
HUB_FILES = ("tokenizer.json", "model.safetensors")
_COPIED = ("tokenizer.json", WEIGHTS, PRETRAINING, "README.md")


def shipped_names() -> list[str]:
    return sorted(file.parent.name for file in SHIPPED.glob("*/config.json"))


def starting_folder(name: str | Path) -> ModelFolder:
    """The model in the folder of that name or, where there is no such folder, the shipped backbone."""
    if str(name) in shipped_names() and not Path(name).is_dir():
        return ModelFolder(_assembled(str(name)))
    return ModelFolder(name)


def _assembled(name: str) -> Path:
    source = SHIPPED / name
    folder = cache_folder() / "backbones" / f"{name}-{file_checksum(source / 'config.json')[:12]}"
    if holds_model(folder):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):  # several ranks may come here at once
        if not holds_model(folder):
            config = json.loads((source / "config.json").read_bytes())
            compactions = safetensors.load_file(source / COMPACTIONS)
            files = {file: (source / file).read_bytes() for file in _COPIED}
            for index, entry in enumerate(config["vectors"]):
                compaction = Compaction(compactions[f"{index}.mean"], compactions[f"{index}.axes"].astype(np.float32))
                files |= vector_files(_fetched(name, entry, compaction), index)
            write_model(folder, config, files, overwrite=True)
    return folder


def _fetched(name: str, entry: dict[str, Any], compaction: Compaction) -> Vectors:
    model = entry["hub_model"]
    log.info(f"The backbone {name} needs the input embeddings of {model}. They are fetched once.")
    remedy = f"The first use of {name} needs the network. Without one, leave it out."
    for file in HUB_FILES:
        path = model_file(model, file, remedy)
        if file_checksum(path) != entry["checksums"][file]:
            raise UserError(
                f"{file} of {model} is not the file that {name} was trained with: its checksum differs. Delete "
                f"{path.resolve()} to fetch it again. If the model has changed on the Hub, upgrade the toolkit."
            )
    tokenizer, table = embedding_table(model)
    return Vectors(tokenizer, compaction(table), whole_words=False)
