"""The classifier with `fit`'s defaults beside its peers, from 10 examples a class and from all.

    python -m benchmarks.accuracy.classification --out runs/classification

The score is accuracy, and for goemotions macro F1. Every side gets the same records, and holds out of them what it
needs. The same command goes on where it was stopped. The peers need `pip install ".[peers]"`.
"""

import argparse
import json
import os
import random
from functools import cache
from itertools import product
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

import toolkit
from benchmarks.accuracy.classifier_peers import PEERS, Labelled
from benchmarks.common import splits_of
from toolkit.config.process import tune_process
from toolkit.console import quiet, table
from toolkit.decoding.calibration import calibration_error
from toolkit.io.rows import Record
from toolkit.tasks.classification import ClassificationTask
from toolkit.tasks.classification.metric import label_scores, labels_of
from toolkit.tasks.classification.scoring import best_threshold

ENGLISH = ["banking77", "sst2", "goemotions"]
SETS = [*ENGLISH, *(f"sib200/{own}" for own in ("deu_Latn", "rus_Cyrl", "zho_Hans", "arb_Arab"))]
# Texts of another kind, which a bank's classifier should give low scores. Settings are chosen on the first.
STRANGERS = {"val": "sst2", "test": "goemotions"}
FIGURES = ("score", "seconds", "calibration error", "area under the ROC curve")


@cache
def splits(data: str) -> dict[str, list[Record]]:
    return splits_of("classification", str(Path(os.environ["TOOLKIT_DATA"], data)))


def training_records(data: str, size: str, draw: int, split: str) -> list[Record]:
    """Banking77 has no dev split. A part of train stands in for one, and joins train again for the test."""
    parts = splits(data)
    records = parts["train"] + (parts["val"] if data == "banking77" and split == "test" else [])
    if size == "all":
        return records
    chosen: dict[int, Record] = {}
    for label in sorted({label for record in records for label in labels_of(record)}):
        having = [number for number, record in enumerate(records) if label in labels_of(record)]
        chosen |= {
            number: records[number] for number in random.Random(draw).sample(having, min(int(size), len(having)))
        }
    return list(chosen.values())


def peer_predictions(
    peer: str, train: list[Record], gold: list[Record], data: str, seed: int
) -> tuple[list[Record], float]:
    """With several labels a text, a peer gets the threshold that is best on the scored split itself."""
    labels = sorted({label for record in train for label in labels_of(record)})

    def marks(records: list[Record]) -> np.ndarray:
        return np.array([[label in labels_of(record) for label in labels] for record in records], int)

    labelled = Labelled([record["text"] for record in train], marks(train), data in ENGLISH)
    started = perf_counter()
    scorer = PEERS[peer](labelled, seed)
    seconds = perf_counter() - started
    scores = scorer([record["text"] for record in gold])
    if not labelled.is_multi_label:
        return [{"label": labels[own.argmax()], "score": float(own.max())} for own in scores], seconds
    least = np.minimum(best_threshold(scores.ravel(), marks(gold).ravel()), scores.max(1))
    found = [
        {labels[n]: float(own[n]) for n in np.flatnonzero(own >= cut)} for own, cut in zip(scores, least, strict=True)
    ]
    return [{"labels": list(own), "scores": own} for own in found], seconds


def measure(side: str, data: str, size: str, draw: int, split: str, options: dict[str, Any]) -> dict[str, float]:
    train = training_records(data, size, draw, split)
    gold = splits(data)[split]
    result = {}
    if side in PEERS:
        predicted, result["seconds"] = peer_predictions(side, train, gold, data, draw)
    else:
        with TemporaryDirectory() as scratch, quiet():
            started = perf_counter()
            model = toolkit.fit("classification", train=train, seed=draw, out=Path(scratch, "model"), **options)
            result["seconds"] = perf_counter() - started
            predicted = model.predict(gold)
            if data == "banking77":
                both = predicted + model.predict(splits(STRANGERS[split])[split])
                is_own = [number < len(gold) for number in range(len(both))]
                result["area under the ROC curve"] = roc_auc_score(is_own, [own["score"] for own in both])
    scores = label_scores(predicted, gold)
    result["score"] = scores["macro_f1" if "micro_f1" in scores else "accuracy"]
    judged = ClassificationTask().judged(predicted, gold).found
    return result | {"calibration error": calibration_error(*zip(*judged, strict=True))}


def summary(results: list[dict[str, Any]], sets: list[str], figure: str) -> str:
    """The mean of the draws."""
    digits = 1 if figure in FIGURES[:2] else 3
    rows = [[figure, "a class", *(data.rpartition("/")[2] for data in sets)]]
    for size, side in sorted({(own["size"], own["side"]) for own in results if figure in own}):
        alike = [own for own in results if (own["size"], own["side"]) == (size, side) and figure in own]
        found = ([own[figure] for own in alike if own["data"] == data] for data in sets)
        rows.append([side, size, *(f"{fmean(values):.{digits}f}" if values else "" for values in found)])
    return table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--sizes", nargs="+", default=["10", "all"], help="examples a class")
    parser.add_argument("--sides", nargs="+", default=["ours", *PEERS], help="any new name is `fit` with --options")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--split", choices=["val", "test"], default="test", help="val, while choosing settings")
    parser.add_argument("--options", type=json.loads, default={}, help="more options of `fit`, as JSON")
    arguments = parser.parse_args()

    arguments.out.mkdir(parents=True, exist_ok=True)
    tune_process()
    for draw, size, data, side in product(range(arguments.draws), arguments.sizes, arguments.sets, arguments.sides):
        file = arguments.out / f"{side}_{Path(data).name}_{size}_{draw}.json"
        if not file.exists() and not (draw and size == "all"):
            result = {"side": side, "data": data, "size": size, "draw": draw, "split": arguments.split}
            result |= measure(side, data, size, draw, arguments.split, arguments.options)
            file.write_text(json.dumps(result), "utf-8")
            print(result, flush=True)
    results = [json.loads(file.read_text("utf-8")) for file in arguments.out.glob("*.json")]
    print("\n\n".join(summary(results, arguments.sets, figure) for figure in FIGURES))


if __name__ == "__main__":
    main()
