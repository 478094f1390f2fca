"""200 sentences of uner-en's dev split as train, scored on its test split, with `--init` and without."""

import argparse
from random import Random
from statistics import fmean, stdev

from common import WORK, records_of, write_jsonl

import toolkit
from toolkit.console import table
from toolkit.model.folder import ModelFolder
from toolkit.training.job import with_config

SEEDS = 3
TRAIN = 200
VAL = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model trained on conll2003")
    parser.add_argument("--config", default="ner-conll2003", help="its recipe, whose vectors the other side gets too")
    arguments = parser.parse_args()
    backbone = ModelFolder(arguments.model).config["backbone"]
    starts = {
        "from scratch": {"backbone": backbone, "embeddings": with_config({"config": arguments.config})["embeddings"]},
        "with --init": {"init": arguments.model},
    }
    dev, test = (records_of("ner", "uner-en", split) for split in ("val", "test"))
    scores: dict[str, list[float]] = {name: [] for name in starts}
    WORK.mkdir(parents=True, exist_ok=True)
    for seed in range(SEEDS):
        drawn = Random(seed).sample(dev, TRAIN + VAL)
        files = {}
        for split, records in (("train", drawn[:TRAIN]), ("val", drawn[TRAIN:])):
            files[split] = write_jsonl(records, WORK / f"uner-{split}.jsonl")
        for name, start in starts.items():
            model = toolkit.fit("ner", **files, **start, epochs=8, seed=seed, out=WORK / "uner", overwrite=True)
            scores[name].append(model.test(test)["f1"])
    rows = [[name, *own, fmean(own), stdev(own)] for name, own in scores.items()]
    print(table([["test F1", *(f"seed {seed}" for seed in range(SEEDS)), "mean", "spread"], *rows]))


if __name__ == "__main__":
    main()
