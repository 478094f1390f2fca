"""The `predict` command from file to file, against the call alone, on a million words of CoNLL-2003."""

import argparse
import subprocess
import sys
from itertools import accumulate, cycle, islice, takewhile
from pathlib import Path
from statistics import median
from time import perf_counter

from benchmarks.common import CORES, WORK, pinned, records_of, run_side, write_records
from toolkit.console import table

WORDS = 1_000_000
ROUNDS = 3


def command_seconds(model: Path, file: Path, cores: int) -> float:
    words = ["predict", str(model), "--input", str(file), "--output", str(WORK / "million.jsonl")]
    started = perf_counter()
    subprocess.run([sys.executable, "-m", "toolkit", *words], check=True, capture_output=True, **pinned(cores))
    return perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="taggers")
    models = parser.parse_args().models
    sentences = [record for split in ("train", "val", "test") for record in records_of("ner", "conll2003", split)]
    totals = list(takewhile(lambda total: total <= WORDS, accumulate(len(own["words"]) for own in cycle(sentences))))
    texts = [record["text"] for record in islice(cycle(sentences), len(totals))]
    records = write_records("million.json", [{"text": text} for text in texts])
    lines = WORK / "million.txt"
    lines.write_text("".join(text + "\n" for text in texts), "utf-8")

    rows = []
    for model in models:
        for cores in CORES:
            calls = []
            commands = []
            for _ in range(ROUNDS):
                calls.append(run_side("toolkit_predict.py", "batch", model, records, cores=cores)["seconds"])
                commands.append(command_seconds(model, lines, cores))
            speeds = [round(totals[-1] / median(seconds)) for seconds in (calls, commands)]
            rows.append([model.name, cores, *speeds, 100 * speeds[1] / speeds[0]])
    print(table([["", "cores", "the call, words/s", "the command", "% of the call"], *rows]))


if __name__ == "__main__":
    main()
