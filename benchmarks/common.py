"""What the benchmarks share: the public data, training on a few records, and running one side in a new process."""

import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import toolkit
from toolkit.config.groups import DataOptions
from toolkit.console import quiet
from toolkit.data.splits import read_splits, without_place
from toolkit.io.records import read_records
from toolkit.io.rows import Record, Report
from toolkit.io.sources import find_sources
from toolkit.model.folder import ModelFolder
from toolkit.model.model import Model
from toolkit.registry import task_class

SIDES = Path(__file__).resolve().parent / "speed" / "sides"
#: Where the benchmarks keep their files, under the working folder.
WORK = Path("runs", "benchmarks")
CORES = (1, 2)
ENGLISH_VECTORS = "google-bert/bert-base-uncased"
LABELLED = 300


def records_of(task: str, data: str, split: str) -> list[Record]:
    sources, options = find_sources(DataOptions(data=data), None)
    return [record for record, _ in read_records(task_class(task)(), sources[split], options)]


def splits_of(task: str, data: str | None) -> dict[str, list[Record]]:
    """As `fit` has them with seed 0: a split that the set lacks is held out of train."""
    with TemporaryDirectory() as scratch, quiet():
        parts = read_splits(task_class(task)(), DataOptions(data=data), 0, Path(scratch), Report()).parts
        return {split: list(map(without_place, store)) for split, store in parts.items()}


def words_in(records: list[Record]) -> int:
    return sum(len(record["words"]) for record in records)


def write_records(name: str, records: list[Record]) -> Path:
    WORK.mkdir(parents=True, exist_ok=True)
    (WORK / name).write_text(json.dumps(records), "utf-8")
    return WORK / name


def write_jsonl(records: list[Record], file: Path) -> Path:
    file.write_text("".join(json.dumps(record) + "\n" for record in records), "utf-8")
    return file


def pinned(cores: int, checkout: Path | None = None) -> dict[str, Any]:
    """Arguments of `subprocess` that keep a process and its children to this many cores. It needs Linux."""
    chosen = sorted(os.sched_getaffinity(0))[:cores]
    names = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")
    return {
        "preexec_fn": partial(os.sched_setaffinity, 0, chosen),
        "env": os.environ | dict.fromkeys(names, str(cores)) | ({"PYTHONPATH": str(checkout)} if checkout else {}),
    }


def run_side(script: str, *arguments: object, cores: int | None = None, checkout: Path | None = None) -> Any:
    """Each measurement has a new process, so no cache is warm. A side prints its result as its last line."""
    command = [sys.executable, str(SIDES / script), *map(str, arguments)]
    options = pinned(cores, checkout) if cores else {}
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8", **options)
    return json.loads(done.stdout.splitlines()[-1])


def run_of(folder: str | Path) -> dict[str, Any]:
    """What a model folder says of its training."""
    return dict(ModelFolder(folder).config["run"])


def few_and_rest(data: str, seed: int) -> tuple[list[Record], list[Record]]:
    """Random sentences of a tagger's train split, and all its others."""
    records = records_of("ner", data, "train")
    Random(seed).shuffle(records)
    return records[:LABELLED], records[LABELLED:]


def fit_on(records: list[Record], **options: Any) -> Model:
    """A tagger. A tenth of the records is held out for validation, as it is for a user with one file."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, quiet():
        return toolkit.fit("ner", train=records, out=Path(folder, "model"), **options)
