"""This checkout against an earlier one: tagging CoNLL-2003's test sentences, and `fit --init en` on 300 of train's.

    python -m benchmarks.speed.against_release CHECKOUT --models EARLIER LATER [--models ...]

The earlier checkout needs its engine built in place. It runs the first model of each pair, and this one the second.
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
FIT_ROUNDS = 3


def fit(checkout: Path, train: Path, out: Path, *flags: object) -> tuple[float, float]:
    """The whole command's seconds, and a step's milliseconds."""
    words = ["fit", "--task", "ner", "--train", train.resolve(), "--out", out.resolve(), *flags]
    command = [sys.executable, "-m", "toolkit", *map(str, words)]
    shutil.rmtree(out, ignore_errors=True)
    started = perf_counter()
    subprocess.run(command, cwd=checkout, check=True, capture_output=True, **pinned(max(CORES), checkout))
    seconds = perf_counter() - started
    run = run_of(out)
    return seconds, 1000 * run["seconds"] / run["steps"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--models", nargs=2, action="append", type=Path, default=[])
    arguments = parser.parse_args()
    checkouts = [arguments.checkout.resolve(), Path(__file__).resolve().parents[2]]
    file = write_records("sentences.json", [{"text": own["text"]} for own in records_of("ner", "conll2003", "test")])

    # The sides take turns, so that a busy moment hits both alike.
    times: dict[str, list[list[float]]] = defaultdict(lambda: [[], []])
    for _ in range(ROUNDS):
        for models in arguments.models:
            for side, (checkout, model) in enumerate(zip(checkouts, models, strict=True)):
                run = run_side("toolkit_predict.py", "batch", model, file, cores=1, checkout=checkout)
                times[f"{models[0].name} and {models[1].name} on one core, ms"][side].append(1000 * run["seconds"])
    if FITS:
        train = write_jsonl(few_and_rest("conll2003", 0)[0], WORK / "few.jsonl")
        out = WORK / "against-release"
        earlier_backbone = (WORK / "earlier-backbone").resolve()
        fit(checkouts[0], train, earlier_backbone, "--init", "en", "--trainer.max-steps", 1)
        for _ in range(FIT_ROUNDS):
            for side, checkout in enumerate(checkouts):
                seconds, step = fit(checkout, train, out, "--init", "en")
                times["`fit`, the whole command, s"][side].append(seconds)
                times["a step of its own `en`, ms"][side].append(step)
                _, step = fit(checkout, train, out, "--init", earlier_backbone, "--epochs", 8)
                times["a step of the earlier `en`, ms"][side].append(step)
    rows = [[name, median(old), median(new), median(old) / median(new)] for name, (old, new) in times.items()]
    print(table([["", "the earlier one", "this checkout", "times as fast"], *rows]))


if __name__ == "__main__":
    main()
