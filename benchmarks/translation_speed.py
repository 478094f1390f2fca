"""Beam-5 search on Multi30k, or training, against JoeyNMT's recurrent model of the same widths and pieces."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any
from zlib import crc32

from common import CORES, WORK, pairs_per_second, peer_python, records_of, run_of, run_side, run_toolkit, write_records

from toolkit.console import table
from toolkit.model.folder import ModelFolder

# JoeyNMT pins a protobuf that nothing else works with, so its imports are installed by name.
JOEY = """--no-deps joeynmt==2.3.0 importlib_metadata==8.5.0 zipp sentencepiece subword-nmt matplotlib contourpy cycler
fonttools kiwisolver pyparsing plotly narwhals"""


def run_joey(mode: str, job: dict[str, Any], weights: Path, cores: int | None = None) -> Any:
    python = peer_python("joeynmt", *JOEY.split(), share_torch=True)
    return run_side(python, "joeynmt_side.py", mode, write_records("multi30k-pieces.json", [job]), weights, cores=cores)


def shape_of(folder: ModelFolder) -> dict[str, Any]:
    return {
        "pieces": folder.tokenizer().size,
        "backbone": folder.config["backbone"],
        "decoder": folder.config["heads"]["translation"]["settings"]["decoder"],
        "tuned": False,
    }


def training_job(folder: ModelFolder, seconds: float) -> dict[str, Any]:
    encode = folder.tokenizer().encode
    records = records_of("translation", "multi30k", "train")
    return shape_of(folder) | {
        "train": [[encode(record["source"]), encode(record["target"])] for record in records],
        "batch_tokens": run_of(folder.path)["heads"]["translation"]["batch_tokens"],
        "seconds": seconds,
    }


def compare_training(folder: ModelFolder, seconds: float) -> None:
    job = training_job(folder, seconds)
    weights = WORK / "joeynmt.pt"
    speeds = {
        "JoeyNMT": run_joey("train", job, weights)["pairs_per_second"],
        "JoeyNMT, tuned": run_joey("train", job | {"tuned": True}, weights)["pairs_per_second"],
    }
    out = WORK / "toolkit-multi30k"
    flags = ("--trainer.max_steps", 80, "--search.beam", 1, "--skip-test", "--overwrite")
    run_toolkit("fit", "--task", "translation", "--data", "multi30k", "--out", out, *flags)
    speeds["toolkit"] = pairs_per_second(out)
    rows = [[name, round(speed), speed / speeds["JoeyNMT"]] for name, speed in speeds.items()]
    print(table([["training", "pairs/s", "× JoeyNMT"], *rows]))


def compare_search(folder: ModelFolder, models: list[str], seconds: float, sentences: int | None) -> None:
    tokenizer = folder.tokenizer()
    gold = records_of("translation", "multi30k", "test")[:sentences]
    job = shape_of(folder)
    # Its weights are kept for the next run with this shape and these pieces.
    weights = WORK / f"joeynmt-{crc32(json.dumps([job, tokenizer.bpe.to_str(), seconds]).encode()):08x}.pt"
    if not weights.exists():
        run_joey("train", training_job(folder, seconds), weights)
    job["test"] = [tokenizer.encode(record["source"]) for record in gold]
    job["lengths"] = [len(tokenizer.encode(record["target"])) for record in gold]

    results = {"JoeyNMT": [run_joey("search", job, weights, cores) for cores in CORES]}
    joey = results["JoeyNMT"][0]
    joey["predicted"] = [{"target": tokenizer.decode(pieces)} for pieces in joey["pieces"]]
    file = write_records("multi30k-test.json", [{"source": record["source"]} for record in gold])
    for model in models:
        arguments = (sys.executable, "toolkit_predict.py", "batch", model, file)
        results[Path(model).name] = [run_side(*arguments, cores=cores) for cores in CORES]

    rows = []
    for name, own in results.items():
        predicted = own[0]["predicted"]
        pieces = sum(len(tokenizer.encode(record["target"])) for record in predicted)
        rows.append([name, folder.tasks()["translation"].score(predicted, gold)["bleu"], pieces / len(gold)])
        for result, peers in zip(own, results["JoeyNMT"], strict=True):
            rows[-1] += [len(gold) / result["seconds"], peers["seconds"] / result["seconds"]]
    header = ["beam 5", "BLEU", "pieces a sentence", "sentences/s, 1 core", "× JoeyNMT", "2 cores", "× JoeyNMT"]
    print(table([header, *rows]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="a model trained on multi30k at the default size, or its exports")
    parser.add_argument("--training", action="store_true", help="compare the speed of training instead")
    parser.add_argument("--minutes", type=float, default=1.0, help="how long JoeyNMT trains")
    parser.add_argument("--sentences", type=int, help="only the first so many, to try the benchmark out")
    arguments = parser.parse_args()
    folder = ModelFolder(arguments.models[0])
    if arguments.training:
        compare_training(folder, 60 * arguments.minutes)
    else:
        compare_search(folder, arguments.models, 60 * arguments.minutes, arguments.sentences)


if __name__ == "__main__":
    main()
