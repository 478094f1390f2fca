"""Turn a folder that `pretrain` wrote into a backbone that ships with the toolkit: the same, in half precision.

    python -m benchmarks.ship_backbone runs/en en

The backbone's card, README.md, is left as it is.
"""

import argparse
from pathlib import Path

import numpy as np
from safetensors import numpy as safetensors

from toolkit.config.version import VERSION
from toolkit.model.folder import BACKBONES, PRETRAINING, SHIPPED, WEIGHTS, ModelFolder, tokenizer_files, write_model


def ship(folder: ModelFolder, target: Path) -> None:
    files = tokenizer_files(folder.tokenizer())
    for name in (WEIGHTS, PRETRAINING):
        weights = safetensors.load_file(folder.file(name))
        files[name] = safetensors.save({key: weight.astype(np.float16) for key, weight in weights.items()})
    run = {key: value for key, value in folder.run_facts().items() if key != "history"}
    write_model(target, folder.config | {"toolkit_version": VERSION, "run": run}, files, overwrite=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("name", choices=BACKBONES)
    arguments = parser.parse_args()
    ship(ModelFolder(arguments.folder), SHIPPED / arguments.name)
