"""Turn a trained folder into one that ships with the toolkit: a backbone in half precision, or the tagger in 8 bits.

    python -m benchmarks.ship_backbone runs/en en

Its card, README.md, is left as it is.
"""

import argparse
from pathlib import Path

import numpy as np
from safetensors import numpy as safetensors

from toolkit.config.version import VERSION
from toolkit.model.folder import (
    BACKBONES,
    PRETRAINING,
    SCALES,
    SHIPPED,
    SHIPPED_MODELS,
    WEIGHTS,
    ModelFolder,
    tokenizer_files,
    write_model,
)

_LARGEST_IN_FULL = 10_000


def ship(folder: ModelFolder, target: Path) -> None:
    files = tokenizer_files(folder.tokenizer())
    for name in (WEIGHTS, PRETRAINING):
        weights = safetensors.load_file(folder.file(name))
        files[name] = safetensors.save({key: weight.astype(np.float16) for key, weight in weights.items()})
    run = {key: value for key, value in folder.run_facts().items() if key != "history"}
    write_model(target, folder.config | {"toolkit_version": VERSION, "run": run}, files, overwrite=True)


def ship_tagger(folder: ModelFolder, target: Path) -> None:
    """It was trained from `en`, so it needs no copy of that backbone's tokenizer and word table."""
    stored = {}
    for name, weight in folder.weights().items():
        stored[name] = weight
        if weight.ndim > 1 and weight.size > _LARGEST_IN_FULL:
            stored[name + SCALES] = np.maximum(np.abs(weight).max(-1, keepdims=True), 1e-8) / 127
            stored[name] = np.round(weight / stored[name + SCALES]).astype(np.int8)
    shared = {name: (SHIPPED / "en" / name).read_bytes() for name in tokenizer_files(folder.tokenizer())}
    if tokenizer_files(folder.tokenizer()) != tokenizer_files(ModelFolder(SHIPPED / "en").tokenizer()):
        raise SystemExit(f"{folder.path} wasn't trained from today's en.")
    run = {key: value for key, value in folder.run_facts().items() if key != "history"}
    config = folder.config | {"toolkit_version": VERSION, "run": run, "shares_files_of": "en"}
    write_model(target, config, shared | {WEIGHTS: safetensors.save(stored)}, overwrite=True)
    for name in shared:
        (target / name).unlink()
    (target / "vectors").rmdir()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("name", choices=SHIPPED_MODELS)
    arguments = parser.parse_args()
    (ship if arguments.name in BACKBONES else ship_tagger)(ModelFolder(arguments.folder), SHIPPED / arguments.name)
