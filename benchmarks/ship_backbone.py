"""Turn a folder that `pretrain` wrote into a backbone that ships with the toolkit.

    python benchmarks/ship_backbone.py runs/en-2 en google-bert/bert-base-uncased FacebookAI/roberta-base

The Hub models are those of its `--embeddings`, in order. The backbone's card, README.md, is left as it is.
"""

import argparse
from pathlib import Path

import numpy as np
from safetensors import numpy as safetensors

from toolkit.data.embeddings import Compaction, embedding_table
from toolkit.data.hub import model_file
from toolkit.data.writing import json_bytes
from toolkit.model.folder import PRETRAINING, WEIGHTS, ModelFolder, file_checksum
from toolkit.model.shipped import COMPACTIONS, HUB_FILES, SHIPPED


def ship(folder: ModelFolder, target: Path, hub_models: list[str]) -> None:
    compactions = {}
    entries = []
    for index, (model, vectors) in enumerate(zip(hub_models, folder.tokenizer().vectors, strict=True)):
        _, table = embedding_table(model)
        # Solved for and not fitted anew, because another machine may give a principal component the other sign.
        mean = table.mean(0)
        centred = (table - mean).astype(np.float64)
        axes = np.linalg.lstsq(centred.T @ centred, centred.T @ vectors.table)[0]
        compaction = Compaction(mean, np.ascontiguousarray(axes, np.float32))
        if np.std(compaction(table) - vectors.table, dtype=np.float64) > 0.01:
            raise SystemExit(f"The backbone's table {index} doesn't come from {model}.")
        compactions[f"{index}.mean"] = compaction.mean
        compactions[f"{index}.axes"] = compaction.axes.astype(np.float16)
        checksums = {file: file_checksum(model_file(model, file, "")) for file in HUB_FILES}
        entries.append({"whole_words": False, "hub_model": model, "checksums": checksums})

    target.mkdir(parents=True, exist_ok=True)
    (target / COMPACTIONS).write_bytes(safetensors.save(compactions))
    (target / "tokenizer.json").write_bytes(folder.file("tokenizer.json").read_bytes())
    for name in (WEIGHTS, PRETRAINING):
        halved = {key: weight.astype(np.float16) for key, weight in safetensors.load_file(folder.file(name)).items()}
        (target / name).write_bytes(safetensors.save(halved))

    # The checksums make config.json, which names the copy in a user's cache, change whenever a weight does.
    checksums = {name: file_checksum(target / name) for name in (WEIGHTS, PRETRAINING, COMPACTIONS)}
    config = {key: value for key, value in folder.config.items() if key != "files"}
    (target / "config.json").write_bytes(json_bytes(config | {"vectors": entries, "checksums": checksums}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("name")
    parser.add_argument("hub_models", nargs="*")
    arguments = parser.parse_args()
    ship(ModelFolder(arguments.folder), SHIPPED / arguments.name, arguments.hub_models)
