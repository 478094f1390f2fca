"""Time and peak memory at one size and at ten times that size. Needs Linux or macOS."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from time import perf_counter

from common import WORK, records_of, run_of

from toolkit.console import table

# A tiny model, so that the data's share of the time and memory is as large as it can be.
TINY = "--backbone.embedding 16 --backbone.hidden 16 --backbone.layers 1 --backbone.vocabulary 600 --decoder.hidden 16"


def cost(*words: object) -> tuple[float, float]:
    """The seconds and the peak megabytes of one command."""
    started = perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "toolkit", *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{words} failed")
    return perf_counter() - started, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def written(name: str, text: str) -> Path:
    WORK.mkdir(parents=True, exist_ok=True)
    (WORK / name).write_text(text, "utf-8")
    return WORK / name


def row(name: str, small: tuple[float, float], large: tuple[float, float]) -> list[object]:
    return [name, small[0], large[0], large[0] / small[0], round(small[1]), round(large[1]), large[1] / small[1]]


def training() -> list[list[object]]:
    train, val = (
        "".join(json.dumps(record) + "\n" for record in records_of("translation", "multi30k", split))
        for split in ("train", "val")
    )
    costs = []
    out = WORK / "scaling"
    for times in (1, 10):
        data = ("--train", written("train.jsonl", train * times), "--val", written("val.jsonl", val))
        flags = ("--epochs", 1, "--training.batch-tokens", 4000, "--search.beam", 1, "--decoder.copy", "false")
        _, memory = cost("fit", "--task", "translation", *data, *flags, *TINY.split(), "--out", out, "--overwrite")
        costs.append((run_of(out)["seconds"], memory))
    return [row("an epoch of multi30k", *costs)]


def prediction(model: str) -> list[list[object]]:
    sentences = [record["text"] for record in records_of("ner", "conll2003", "train")]
    whole = " ".join(sentences)
    inputs = {
        "14,041 lines": ["".join(line + "\n" for line in sentences) * times for times in (1, 10)],
        "one text of 100,000 characters": [whole[:size] for size in (100_000, 1_000_000)],
        "the same without spaces": [(whole.replace(" ", "") * 2)[:size] for size in (100_000, 1_000_000)],
    }
    return [
        row(name, *(cost("predict", model, "--input", written("input.txt", text)) for text in texts))
        for name, texts in inputs.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", help="a tagger to measure `predict` with; without one, `fit` is measured")
    model = parser.parse_args().model
    header = ["", "seconds", "at 10×", "ratio", "MB", "at 10×", "ratio"]
    print(table([header, *(prediction(model) if model else training())]))


if __name__ == "__main__":
    main()
