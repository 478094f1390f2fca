"""Which runs a benchmark holds, and running those that aren't done yet."""

import json
import platform
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from itertools import product
from os import cpu_count
from pathlib import Path
from typing import Any

from toolkit.config.settings import Options, merge
from toolkit.config.version import VERSION
from toolkit.console import log
from toolkit.data.splits import stable_hash
from toolkit.errors import UserError
from toolkit.io.sources import uses_sample
from toolkit.io.writing import json_bytes, write_atomically
from toolkit.registry import TASKS, task_class
from toolkit.task import Task
from toolkit.training.options import normalize, resolve

ResultRow = dict[str, Any]
# These name one task's data.
_OF_ONE_TASK = ("data", "train", "val", "test", "text", "teacher", "cloze", "terms", "patterns", "labels")
_LENGTHS = ("epochs", "minutes")
_TASK_GROUPS = {group for name in TASKS for group in task_class(name).groups()}


@dataclass(frozen=True)
class Suite:
    """`options` are those of `fit`, with `tasks` filled in. `vary` holds the values to compare of each setting."""

    options: Options
    out: Path
    seeds: int = 1
    vary: tuple[tuple[str, list[str]], ...] = ()
    joint: bool = False

    def _kind(self, name: str) -> type[Task]:
        return task_class(self.options["tasks"][name].get("task", name))

    def _for_heads(self, names: list[str]) -> Options:
        """The options, without the groups of settings that none of these heads has."""
        groups = {group for name in names for group in self._kind(name).groups()}
        options = {key: value for key, value in self.options.items() if key in groups or key not in _TASK_GROUPS}
        options["tasks"] = {name: dict(self.options["tasks"][name]) for name in names}
        if self.joint:  # `auto` might give the models of one task a backbone, and the joint one none
            options.setdefault("init", "none")
        return options

    def variants(self, name: str) -> list[tuple[str, Options]]:
        """The label and options of each point of the grid, over the settings that touch this head."""
        groups = self._kind(name).groups()
        touching = [(key, values) for key, values in self.vary if key.split(".")[0] not in _TASK_GROUPS - groups.keys()]
        if self.vary and not touching:
            return []
        found = []
        plain_name = "alone" if self.joint else "default"
        for values in product(*(values for _, values in touching)):
            chosen = dict(zip((key for key, _ in touching), values, strict=True))
            options = merge(self._for_heads([name]), normalize(chosen))
            options["tasks"][name] = merge(
                options["tasks"][name], {k: v for k, v in normalize(chosen).items() if k in groups}
            )
            # Runs that are compared must take equal steps, so none of them stops early.
            if self.vary or self.joint:
                options = merge(options, {"skip_test": bool(self.vary), "training": {"patience": 0}})
            found.append((", ".join(f"{key}={value}" for key, value in chosen.items()) or plain_name, options))
        return found

    def check(self) -> bool:
        """Refuse a mistake before any run begins. Gives whether all data is the built-in samples."""
        if self.joint and (self.vary or len(self.options["tasks"]) < 2):
            raise UserError("--joint needs several tasks, and can't go with --vary. Run the two apart.")
        if len(self.options["tasks"]) > 1 and (own := next((key for key in _OF_ONE_TASK if key in self.options), None)):
            raise UserError(f"--{own} is for one task. Name it with --tasks, or put it under `tasks:` in a --config.")
        configs = [resolve(options) for name in self.options["tasks"] for _, options in self.variants(name)]
        if not configs:
            raise UserError("What --vary names touches none of these tasks. Choose others with --tasks.")
        heads = [head for config in configs for head in config.heads.values()]
        if any(head.teachers.text and uses_sample(head.data) for head in heads):
            raise UserError("A benchmark scores on labelled records, and --text has none. Add --test or --train.")
        return any(uses_sample(head.data) for head in heads)

    def rows(self) -> Iterator[ResultRow]:
        first_seed = int(self.options.get("seed", 0))
        for seed in range(first_seed, first_seed + self.seeds):
            steps: dict[str, int] = {}
            for name in self.options["tasks"]:
                if not (variants := self.variants(name)):
                    log.info(f"Skipping {name}, which --vary doesn't touch.")
                for label, options in variants:
                    for row in self._run(label, _for_steps(options, steps[name]) if name in steps else options, seed):
                        if "steps" in row:
                            steps.setdefault(name, row["steps"])
                        yield row
            if self.joint and len(steps) > 1:
                # Each head gets as many steps as it had alone.
                options = merge(self._for_heads(list(steps)), {"training": {"size_power": 0, "patience": 0}})
                options = merge(options, {"tasks": {name: {"weight": own} for name, own in steps.items()}})
                yield from self._run("joint", _for_steps(options, sum(steps.values())), seed)

    def _run(self, label: str, options: Options, seed: int) -> list[ResultRow]:
        """A run's folder is named after its options, so a finished run is found again and a changed one is not."""
        options = options | {"seed": seed}
        digest = stable_hash(json.dumps([VERSION, options], sort_keys=True)) % 16**8
        name = "joint" if len(options["tasks"]) > 1 else next(iter(options["tasks"])).replace(":", "-")
        folder = self.out / "runs" / f"{name}-{digest:08x}"
        file = folder / "result.json"
        result = json.loads(file.read_text("utf-8")) if file.exists() else {}
        if "rows" not in result:
            log.info(f"\n== {', '.join(options['tasks'])}: {label}, seed {seed}")
            file.unlink(missing_ok=True)
            write_atomically(folder / "options.json", json_bytes(options | {"out": str(folder / "model")}))
            status = _wait_for([sys.executable, "-m", "toolkit.benchmarking.worker", str(folder / "options.json")])
            result = (
                json.loads(file.read_text("utf-8"))
                if file.exists()
                else {"error": f"The run ended with status {status}."}
            )
        rows = result.get("rows") or [{"task": name, "error": result["error"]} for name in options["tasks"]]
        return [{"task": row["task"], "variant": label, "seed": seed, **row} for row in rows]


def _wait_for(command: list[str]) -> int:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:
            process.terminate()  # which makes it write a checkpoint
            process.wait()
            raise


def _for_steps(options: Options, steps: int) -> Options:
    return merge(
        {key: value for key, value in options.items() if key not in _LENGTHS}, {"trainer": {"max_steps": steps}}
    )


def environment() -> dict[str, Any]:
    import torch

    from toolkit.nn.hardware import has_bf16

    described = Path("/proc/cpuinfo")
    names = (
        [line for line in described.read_text().splitlines() if line.startswith("model name")]
        if described.exists()
        else []
    )
    hardware = {
        "cpu": names[0].partition(":")[2].strip() if names else platform.processor() or platform.machine(),
        "cores": cpu_count(),
        "cpu_bf16": has_bf16("cpu"),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        "system": platform.system(),
    }
    packages = ("torch", "pytorch-lightning", "tokenizers", "numpy")
    return {
        "hardware": hardware,
        "versions": {"toolkit": VERSION, "python": platform.python_version()}
        | {name: version(name) for name in packages},
    }
