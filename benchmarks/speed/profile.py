"""Where a tagger's time goes on CoNLL-2003's test sentences, with cold caches. It needs Linux's `perf`."""

import argparse
import os
import subprocess
from collections import Counter
from pathlib import Path
from time import sleep

import toolkit
from benchmarks.common import WORK, records_of
from toolkit.console import table

COPIES = 5
# The engine's functions, by the start of their names.
PARTS = {
    "8-bit products": ("multiply",),
    "quantizing": ("quantize",),
    "gates": ("gru_gates", "run_layer"),
    "attention and softmax": ("combine", "softmax", "transposed", "self_attend"),
    "the CRF": ("viterbi", "max_plus", "sum_product", "forward_backward", "stretch_probability"),
    "looking words up": ("map_", "byte_pairs", "look_up", "add_table", "add_scaled_bytes", "embed", "find_", "cached_"),
}


def part_of(library: str, function: str) -> str:
    if "_engine" in library:
        return next((part for part, names in PARTS.items() if function.startswith(names)), "the rest of the engine")
    return "fresh memory, in the kernel" if "kernel" in library else "Python and the C library"


def shares(folder: Path, texts: list[str]) -> Counter[str]:
    models = [toolkit.load(folder) for _ in range(COPIES)]
    file = str(WORK / "perf.data")
    with subprocess.Popen(["perf", "record", "-q", "-F", "5000", "-o", file, "-p", str(os.getpid())]) as perf:
        sleep(1)
        for model in models:
            model.predict(texts)
        perf.terminate()
    report = subprocess.check_output(["perf", "report", "-q", "-i", file, "--sort", "dso,sym", "--stdio"], text=True)
    found: Counter[str] = Counter()
    for share, library, _, function, *_ in (line.split() for line in report.splitlines() if line.strip()):
        found[part_of(library, function)] += round(100 * float(share.rstrip("%")))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    models = parser.parse_args().models
    WORK.mkdir(parents=True, exist_ok=True)
    texts = [record["text"] for record in records_of("ner", "conll2003", "test")]
    found = [shares(model, texts) for model in models]
    rows = [[part, *(round(own[part] / 100) for own in found)] for part, _ in sum(found, Counter()).most_common()]
    print(table([["% of the time", *(model.name for model in models)], *rows]))


if __name__ == "__main__":
    main()
