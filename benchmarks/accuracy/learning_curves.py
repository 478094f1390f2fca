"""F1 against the number of labelled sentences, from nothing, from vectors, and from the pretrained backbone.

    python -m benchmarks.accuracy.learning_curves --out runs/curves

A draw is a seeded sample of the train split, and its validation data is held out of that same sample. Every run uses
the defaults of `fit`. The same command goes on where it was stopped.
"""

import argparse
import json
import random
from dataclasses import asdict, dataclass
from functools import cache
from itertools import product
from math import inf
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

import toolkit
from benchmarks.common import splits_of, write_jsonl
from toolkit.config.process import tune_process
from toolkit.config.settings import merge
from toolkit.console import quiet, table
from toolkit.registry import task_class
from toolkit.views.charts import svg

SETS = ["conll2003", "wnut17", "ncbi-disease", "rest14"]
PEER = "roberta-base"
ROWS: dict[str, dict[str, Any]] = {
    "--init none": {"init": "none"},
    "default": {},
    "--embeddings": {"embeddings": "google-bert/bert-base-uncased"},
    PEER: {},
}
OTHER_ROWS = {"multilingual vectors": {"embeddings": "google-bert/bert-base-multilingual-cased"}}
_splits_of = cache(splits_of)


@dataclass(frozen=True)
class Run:
    row: str
    data: str
    size: str
    draw: int

    def file(self, folder: Path) -> Path:
        return folder / f"{self.row.strip('-').replace(' ', '-')}_{self.data}_{self.size}_{self.draw}.json"


def measure(run: Run, split: str, options: dict[str, Any], folder: Path) -> None:
    task = "sentiment" if run.data == "rest14" else "ner"
    with TemporaryDirectory() as scratch, quiet():
        parts = _splits_of(task, run.data)
        train = parts["train"]
        gold = parts[split]
        if run.size != "all":
            train = random.Random(run.draw).sample(train, int(run.size))

        started = perf_counter()
        if run.row == PEER:
            from benchmarks.accuracy.roberta_tagger import fine_tuned

            predict = fine_tuned("FacebookAI/roberta-base", train, run.draw)
        else:
            file = write_jsonl(train, Path(scratch, "sample.jsonl"))
            chosen = merge((ROWS | OTHER_ROWS).get(run.row, {}), options)
            predict = toolkit.fit(task, train=file, seed=run.draw, out=Path(scratch, "model"), **chosen).predict
        seconds = perf_counter() - started
        f1 = task_class(task)().score(predict(gold), gold)["f1"]
    result = asdict(run) | {"split": split, "f1": round(f1, 2), "seconds": round(seconds, 1)}
    run.file(folder).write_text(json.dumps(result), "utf-8")
    print(result, flush=True)


def mean_scores(folder: Path) -> dict[tuple[str, str, str], float]:
    """By row, set and size."""
    scores: dict[tuple[str, str, str], list[float]] = {}
    for file in sorted(folder.glob("*.json")):
        result = json.loads(file.read_text("utf-8"))
        scores.setdefault((result["row"], result["data"], result["size"]), []).append(result["f1"])
    return {key: fmean(values) for key, values in scores.items()}


def size_order(size: str) -> float:
    return inf if size == "all" else int(size)


def chart(scores: dict[tuple[str, str, str], float], sets: list[str], rows: list[str]) -> str:
    sizes = sorted({size for _, _, size in scores}, key=size_order)

    def draw(panels: Any) -> None:
        for axes, data in zip(np.atleast_1d(panels), sets, strict=True):
            for row in rows:
                axes.plot(sizes, [scores.get((row, data, size), np.nan) for size in sizes], marker="o", label=row)
            axes.set(title=data, xlabel="labelled sentences", ylim=(0, 100))
            axes.margins(x=0.15)
            axes.grid(axis="y")
        np.atleast_1d(panels)[0].set_ylabel("F1")
        axes.figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=len(rows))

    return svg(draw, width=2.1 * len(sets), height=2.8, panels=len(sets))


def summary(scores: dict[tuple[str, str, str], float], sets: list[str]) -> str:
    lines: list[list[Any]] = [["", "sentences", *sets, "mean"]]
    for size, row in sorted({(size, row) for row, _, size in scores}, key=lambda key: (size_order(key[0]), key[1])):
        found = [scores.get((row, data, size), "") for data in sets]
        is_whole = "" not in found
        lines.append([row, size, *found, fmean(map(float, found)) if is_whole else ""])
    return table(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--sizes", nargs="+", default=["100", "300", "1000", "all"])
    parser.add_argument("--rows", type=json.loads, default=list(ROWS), help="in JSON; a new name gets just --options")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--split", choices=["val", "test"], default="test", help="val, while choosing settings")
    parser.add_argument("--options", type=json.loads, default={}, help="more options of `fit`, as JSON")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw")
    arguments = parser.parse_args()

    arguments.out.mkdir(parents=True, exist_ok=True)
    every = product(range(arguments.draws), arguments.sizes, arguments.rows, arguments.sets)
    runs = [Run(row, data, size, draw) for draw, size, row, data in every]
    tune_process()
    for run in runs:
        if not run.file(arguments.out).exists():
            measure(run, arguments.split, arguments.options, arguments.out)

    scores = mean_scores(arguments.out)
    print(summary(scores, arguments.sets))
    if arguments.chart:
        measured = [row for row in ROWS if any(row == key[0] for key in scores)]
        arguments.chart.write_text(chart(scores, arguments.sets, measured), "utf-8")


if __name__ == "__main__":
    main()
