"""Each task from nothing and from the English backbone, on dev data. `--init auto` is on only where that wins.

    python -m benchmarks.accuracy.auto_init --records 300
    python -m benchmarks.accuracy.auto_init --minutes 2

The first has `fit`'s own length. The second has all the records, and the same time on both sides.
"""

import argparse
import random
from pathlib import Path
from tempfile import TemporaryDirectory

import toolkit
from benchmarks.common import splits_of
from toolkit.config.process import tune_process
from toolkit.console import quiet, table
from toolkit.registry import TASKS, task_class

SCORED_RECORDS = 1000


def compared(task: str, records: int | None, minutes: float | None, starts: list[str]) -> list[object]:
    kind = task_class(task)()
    splits = splits_of(task, kind.public_set)
    train = random.Random(0).sample(splits["train"], records) if records else splits["train"]
    gold = random.Random(0).sample(splits["val"], min(len(splits["val"]), SCORED_RECORDS))
    row: list[object] = [f"{task}, {kind.main_metric}", len(train)]
    for init in starts:
        with TemporaryDirectory() as folder, quiet():
            model = toolkit.fit(task, train=train, init=init, minutes=minutes, out=Path(folder, "model"))
            row.append(model.test(gold)[kind.main_metric])
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tasks", nargs="+", default=list(TASKS))
    parser.add_argument("--records", type=int)
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--starts", nargs="+", default=["none", "en"])
    arguments = parser.parse_args()
    tune_process()
    rows: list[list[object]] = [["", "records", *arguments.starts]]
    for task in arguments.tasks:
        rows.append(compared(task, arguments.records, arguments.minutes, arguments.starts))
        print(rows[-1], flush=True)
    print(table(rows))


if __name__ == "__main__":
    main()
