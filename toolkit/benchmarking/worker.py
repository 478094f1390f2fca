"""One run of a benchmark. It has a process of its own, so that its peak memory is its own and so is its crash."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from toolkit.config.process import tune_process
from toolkit.console import log
from toolkit.data.splits import read_splits
from toolkit.errors import UserError
from toolkit.io.rows import Report
from toolkit.io.writing import json_bytes, write_atomically
from toolkit.model.folder import ModelFolder
from toolkit.model.loading import load
from toolkit.training.fit import run
from toolkit.training.options import resolve, with_config
from toolkit.training.run_folder import open_run

TIMED_RECORDS = 500


def peak_memory() -> int:
    if sys.platform == "win32":
        import psutil

        return int(psutil.Process().memory_info().peak_wset)
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(options: dict[str, Any]) -> list[dict[str, Any]]:
    """Train, or go on training, and give a row for each head."""
    with open_run(with_config(options | {"resume": True}), resolve) as (config, run_folder):
        outcome = run(config, run_folder)
    if outcome.signal:
        raise KeyboardInterrupt
    memory = peak_memory()
    folder = ModelFolder(options["out"])
    network = outcome.model.network
    assert network is not None
    rows = []
    for name, head in config.heads.items():
        model = load(folder.path, trust_code=True)  # loaded anew, for cold caches
        facts = outcome.facts["heads"][name]
        task = model.tasks[name]
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            parts = read_splits(task, head.data, config.run.seed, Path(scratch), Report(), not head.teachers.text).parts
            scored = parts["test" if facts["scored_on"] == "test" else "val"]
            gold = list(scored)
            timed = scored.sample(TIMED_RECORDS)
            baseline = task.diagnostics.baseline(parts["train"], gold) if "train" in parts else None
        started = perf_counter()
        model.predict(timed, name)
        speed = len(timed) / (perf_counter() - started)
        rows.append(
            {
                "task": name,
                "data": facts["data"],
                "train_records": facts["records"],
                "scored_on": facts["scored_on"],
                "scored_records": len(gold),
                "main_metric": task.main_metric,
                "metrics": outcome.metrics[name],
                "baseline": baseline and {"name": baseline[0], "metrics": task.score(baseline[1], gold)},
                "init": outcome.facts.get("init") or ("vectors" if config.run.embeddings else "nothing"),
                "parameters": network.parameter_count,
                "disk_bytes": sum(folder.file(file).stat().st_size for file in folder.config["files"]),
                "steps": outcome.facts["steps"],
                "train_seconds": outcome.facts["seconds"],
                "records_per_second": speed,
                "peak_memory_bytes": memory,
                "curve": [
                    [entry["step"], entry["scores"][name][task.main_metric]] for entry in outcome.facts["history"]
                ],
            }
        )
    return rows


def main(file: str) -> int:
    tune_process()
    options = json.loads(Path(file).read_text("utf-8"))
    try:
        result: dict[str, Any] = {"rows": measure(options)}
    except (UserError, OSError) as error:
        log.error(str(error))
        result = {"error": str(error)}
    except KeyboardInterrupt:
        return 130
    write_atomically(Path(file).with_name("result.json"), json_bytes(result))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
