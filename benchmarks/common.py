"""What the benchmarks share: the peers' own environments, the public data, and running one side in a new process."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from toolkit.config.groups import DataOptions
from toolkit.console import quiet
from toolkit.data.reading import read_records
from toolkit.data.rows import Record, Report
from toolkit.data.sources import find_sources
from toolkit.data.splits import read_splits, without_place
from toolkit.model.folder import ModelFolder
from toolkit.registry import task_class

HERE = Path(__file__).resolve().parent
WORK = Path(os.environ.get("TOOLKIT_BENCHMARKS", HERE.parent / "runs" / "benchmarks"))
CORES = (1, 2)


def peer_python(name: str, *install: str, share_torch: bool = False) -> str:
    """The Python of an environment that holds one peer. With `share_torch`, it sees this one's packages too."""
    home = WORK / f"env-{name}"
    python = home / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not (home / "installed").exists():
        venv.create(home, with_pip=True)
        if share_torch:
            packages = Path(sysconfig.get_path("purelib", vars={"base": str(home)}))
            (packages / "shared.pth").write_text(sysconfig.get_path("purelib"), "utf-8")
        subprocess.run([python, "-m", "pip", "install", "--quiet", *install], check=True)
        (home / "installed").touch()
    return str(python)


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


def pinned(cores: int) -> dict[str, Any]:
    """Arguments of `subprocess` that keep a process and its children to this many cores. It needs Linux."""
    chosen = sorted(os.sched_getaffinity(0))[:cores]
    names = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")
    return {
        "preexec_fn": partial(os.sched_setaffinity, 0, chosen),
        "env": os.environ | dict.fromkeys(names, str(cores)),
    }


def run_side(python: str, script: str, *arguments: object, cores: int | None = None) -> Any:
    """Each measurement has a new process, so no cache is warm. A side prints its result as its last line."""
    command = [python, str(HERE / "sides" / script), *map(str, arguments)]
    options = pinned(cores) if cores else {}
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8", **options)
    return json.loads(done.stdout.splitlines()[-1])


def run_toolkit(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "toolkit", *map(str, arguments)], check=True, stdout=sys.stderr)


def run_of(folder: str | Path) -> dict[str, Any]:
    """What a model folder says of its training."""
    return dict(ModelFolder(folder).config["run"])


def pairs_per_second(folder: str | Path) -> float:
    """Validation is part of the time."""
    run = run_of(folder)
    return float(sum(head["records"] for head in run["heads"].values()) * run["epochs"] / run["seconds"])
