"""The time and peak memory of `predict`, at one size and at ten times that size. Needs Linux or macOS."""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from time import perf_counter

from benchmarks.common import WORK, records_of
from toolkit.console import table

CHARACTERS = 100_000


def cost(*words: object) -> tuple[float, float]:
    """The seconds and the peak megabytes of one command."""
    started = perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "toolkit", *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{words} failed")
    return perf_counter() - started, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def written(name: str, text: str) -> Path:
    WORK.mkdir(parents=True, exist_ok=True)
    (WORK / name).write_text(text, "utf-8")
    return WORK / name


def row(name: str, small: tuple[float, float], large: tuple[float, float]) -> list[object]:
    return [name, small[0], large[0], large[0] / small[0], round(small[1]), round(large[1]), large[1] / small[1]]


def prediction(model: str) -> list[list[object]]:
    sentences = [record["text"] for record in records_of("ner", "conll2003", "train")]
    whole = " ".join(sentences)
    inputs = {
        f"{len(sentences):,} lines": ["".join(line + "\n" for line in sentences) * times for times in (1, 10)],
        f"one text of {CHARACTERS:,} characters": [whole[:size] for size in (CHARACTERS, 10 * CHARACTERS)],
        "the same without spaces": [(whole.replace(" ", "") * 2)[:size] for size in (CHARACTERS, 10 * CHARACTERS)],
    }
    return [
        row(name, *(cost("predict", model, "--input", written("input.txt", text)) for text in texts))
        for name, texts in inputs.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a tagger")
    model = parser.parse_args().model
    header = ["", "seconds", "at 10×", "ratio", "MB", "at 10×", "ratio"]
    print(table([header, *prediction(model)]))


if __name__ == "__main__":
    main()
