"""This checkout against an earlier one: tagging CoNLL-2003's test sentences, and `fit --init en` on 300 of train's.

    python -m benchmarks.speed.against_release CHECKOUT --models EXPORT...

The earlier checkout needs its engine built in place. The models are its own, and both sides run them.
"""

import argparse
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from time import perf_counter

from benchmarks.common import (
    CORES,
    WORK,
    few_and_rest,
    pinned,
    records_of,
    run_of,
    run_side,
    write_jsonl,
    write_records,
)
from toolkit.console import table

ROUNDS = 5
FITS = True


def fit(checkout: Path, train: Path, *flags: str) -> dict[str, float]:
    out = (WORK / "against-release").resolve()
    words = ["fit", "--task", "ner", "--init", "en", "--train", str(train.resolve()), "--out", str(out), *flags]
    shutil.rmtree(out, ignore_errors=True)
    started = perf_counter()
    options = pinned(max(CORES), checkout)
    subprocess.run([sys.executable, "-m", "toolkit", *words], cwd=checkout, check=True, capture_output=True, **options)
    run = run_of(out)
    return {"`fit`, the whole command, s": perf_counter() - started, "a step, ms": 1000 * run["seconds"] / run["steps"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--models", nargs="+", type=Path, default=[])
    arguments = parser.parse_args()
    checkouts = [arguments.checkout.resolve(), Path(__file__).resolve().parents[2]]
    file = write_records("sentences.json", [{"text": own["text"]} for own in records_of("ner", "conll2003", "test")])

    # The sides take turns, so that a busy moment hits both alike.
    times: dict[str, list[list[float]]] = defaultdict(lambda: [[], []])
    for _ in range(ROUNDS):
        for model in arguments.models:
            for side, checkout in enumerate(checkouts):
                run = run_side("toolkit_predict.py", "batch", model, file, cores=1, checkout=checkout)
                times[f"{model.name} on one core, ms"][side].append(1000 * run["seconds"])
    if FITS:
        train = write_jsonl(few_and_rest("conll2003", 0)[0], WORK / "few.jsonl")
        fit(checkouts[0], train, "--trainer.max-steps", "1")  # which may have to download its backbone first
        for _ in range(2):
            for side, checkout in enumerate(checkouts):
                for name, value in fit(checkout, train).items():
                    times[name][side].append(value)
    rows = [[name, median(old), median(new), median(old) / median(new)] for name, (old, new) in times.items()]
    print(table([["", "the earlier one", "this checkout", "times as fast"], *rows]))


if __name__ == "__main__":
    main()
