"""What a teacher and raw text add to a few labels, and how near a student comes to its teacher.

    python -m benchmarks.accuracy.teachers few-labels --out runs/teachers
    python -m benchmarks.accuracy.teachers no-labels --out runs/teachers --text RAW_TEXT
    python -m benchmarks.accuracy.teachers fast --out runs/teachers --teacher MODEL... --text RAW_TEXT

few-labels  300 labelled sentences, of which `fit` holds a tenth out. The train split's others are the raw text.
no-labels   the recipe ner-conll2003, taught by dslim/bert-base-NER on that set's train text and any --text.
fast        the recipe ner-conll2003-fast, taught by model folders on --text, or else on its own train text.

Each run has a cache of its own, so its time includes all of its teacher's, and leaves its model in --out. The same
command goes on where it stopped.
"""

import argparse
import json
import os
import random
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import toolkit
from benchmarks.common import write_jsonl
from toolkit.config.groups import DataOptions
from toolkit.config.process import tune_process
from toolkit.config.settings import merge
from toolkit.console import table
from toolkit.data.splits import read_splits, without_place
from toolkit.io.rows import Record, Report
from toolkit.model.folder import ModelFolder, model_folder
from toolkit.registry import task_class
from toolkit.training.options import read_config

SETS = ["conll2003", "ncbi-disease", "rest14"]
LABELLED = 300
FEW_LABELS = ["labels alone", "self-training", "FacebookAI/roberta-base"]


@dataclass(frozen=True)
class Run:
    """`row` is one of FEW_LABELS, or the first teacher."""

    study: str
    row: str
    data: str
    draw: int

    def file(self, folder: Path) -> Path:
        return folder / f"{self.study}_{Path(self.row).name.replace(' ', '-')}_{self.data}_{self.draw}.json"


def fit_options(
    run: Run, parts: dict[str, list[Record]], arguments: argparse.Namespace, scratch: Path
) -> dict[str, Any]:
    train = parts["train"]
    options: dict[str, Any] = {"test": write_jsonl(parts[arguments.split], scratch / "scored.jsonl")}
    if run.study == "few-labels":
        train = random.Random(run.draw).sample(train, len(train))
        options["train"] = write_jsonl(train[:LABELLED], scratch / "labelled.jsonl")
        train = train[LABELLED:]
        if arguments.init:
            options["init"] = str(model_folder(arguments.init).path)
    elif run.study == "no-labels":
        recipe = {name: value for name, value in read_config("ner-conll2003").items() if name not in ("task", "data")}
        options |= recipe | {"epochs": 7, "val_fraction": 0.02}
    else:
        options |= {
            "train": write_jsonl(train, scratch / "train.jsonl"),
            "val": write_jsonl(parts["val"], scratch / "val.jsonl"),
        }
        options |= {"config": "ner-conll2003-fast", "epochs": 8, "teaching": {"gold_weight": 3}}
        # With so much text, a small model needs less noise.
        options |= {"tagger": {"adversarial": 0}, "backbone": {"dropout": 0.1, "vector_dropout": 0.1}}
    if run.row == "labels alone":
        return options

    texts = [write_jsonl([{"text": record["text"]} for record in train], scratch / "text.jsonl"), *arguments.text]
    teacher = run.row if run.study == "few-labels" else arguments.teacher
    return options | {"text": texts, "teacher": None if teacher == "self-training" else teacher}


def measure(run: Run, arguments: argparse.Namespace) -> None:
    task = "sentiment" if run.data == "rest14" else "ner"
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        stores = read_splits(task_class(task)(), DataOptions(data=run.data), 0, scratch, Report()).parts
        parts = {split: list(map(without_place, store)) for split, store in stores.items()}
        options = merge(fit_options(run, parts, arguments, scratch), arguments.options)
        cache = os.environ.get("TOOLKIT_CACHE", "")
        os.environ["TOOLKIT_CACHE"] = str(arguments.cache or scratch / "cache")
        model = run.file(arguments.out).with_suffix("")
        started = perf_counter()
        toolkit.fit(task, seed=run.draw, out=model, overwrite=True, **options)
        seconds = perf_counter() - started
        os.environ["TOOLKIT_CACHE"] = cache
        stored = ModelFolder(model)
        scores = stored.metrics()[task]
        teaching = stored.run_facts()["heads"][task].get("teaching")
    result = asdict(run) | {
        "split": arguments.split,
        "f1": scores["f1"],
        "seconds": round(seconds),
        "teaching": teaching,
    }
    result |= {"precision": scores["precision"], "recall": scores["recall"]}
    run.file(arguments.out).write_text(json.dumps(result), "utf-8")
    print(result, flush=True)


def summary(folder: Path) -> str:
    """Means over the draws."""
    groups: dict[tuple[str, str, str], list[dict[str, Any]]] = {}
    for file in sorted(folder.glob("*.json")):
        result = json.loads(file.read_text("utf-8"))
        groups.setdefault((result["study"], result["data"], Path(result["row"]).name), []).append(result)
    rows: list[list[Any]] = [["", "draws", "f1", "teacher's f1", "share of it", "minutes"]]
    for key, results in sorted(groups.items()):
        ours = fmean(result["f1"] for result in results)
        teachers = [result["teaching"]["comparison"]["teacher"]["score"] for result in results if result["teaching"]]
        beside = [fmean(teachers), f"{ours / fmean(teachers):.1%}"] if teachers else ["", ""]
        rows.append([", ".join(key), len(results), ours, *beside, fmean(result["seconds"] for result in results) / 60])
    return table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=["few-labels", "no-labels", "fast"])
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", default=SETS, help="of few-labels")
    parser.add_argument("--rows", nargs="+", default=FEW_LABELS, help="of few-labels")
    parser.add_argument("--teacher", nargs="+", default=["dslim/bert-base-NER"], help="of no-labels and fast")
    parser.add_argument("--text", nargs="+", default=[], help="more raw text")
    parser.add_argument("--init", default="en", help="the student's backbone in few-labels; empty for none")
    parser.add_argument("--draws", type=int, default=1)
    parser.add_argument("--split", choices=["val", "test"], default="test", help="val, while choosing settings")
    parser.add_argument("--options", type=json.loads, default={}, help="more options of `fit`, as JSON")
    parser.add_argument("--cache", type=Path, help="share teachers' labels between runs, which makes their times void")
    arguments = parser.parse_args()

    arguments.out.mkdir(parents=True, exist_ok=True)
    is_few = arguments.study == "few-labels"
    rows = arguments.rows if is_few else arguments.teacher[:1]
    every = product(range(arguments.draws), rows, arguments.sets if is_few else ["conll2003"])
    runs = [Run(arguments.study, row, data, draw) for draw, row, data in every]
    tune_process()
    for run in runs:
        if not run.file(arguments.out).exists():
            measure(run, arguments)
    print(summary(arguments.out))


if __name__ == "__main__":
    main()
