"""The share of one core's 8-bit multiply rate that the native tagger uses, from text to records with cold caches."""

import argparse
import subprocess
from pathlib import Path
from statistics import median

import toolkit
from benchmarks.common import SIDES, WORK, records_of, run_side, write_records
from toolkit.console import table
from toolkit.native.runner import instruction_sets

ROUNDS = 3


def peak_rate() -> float:
    program = WORK / "multiply_rate"
    subprocess.run(["cc", "-O1", "-march=native", "-o", program, SIDES / "multiply_rate.c"], check=True)
    return float(subprocess.check_output([program]))


def multiplications(folder: Path, texts: list[str]) -> int:
    """Each weight of a matrix is used once for each word, word type or sentence. Tables are only looked up."""
    model = toolkit.load(folder)
    words = [word for text in texts for word in model.tokenizer.split_words(text).words]
    total = 0
    for name, weights in model.predictor("ner").backend.weights.items():
        if weights.dtype != "int8" or weights.ndim != 2 or name.endswith(("pieces.weight", ".features.weight")):
            continue
        if name.startswith("backbone.embedding") or (name.startswith("backbone.layers.0") and "weight_ih" in name):
            total += weights.size * len(set(words))
        else:
            total += weights.size * len(texts if "from_sentence" in name else words)
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="models trained on conll2003")
    arguments = parser.parse_args()
    texts = [record["text"] for record in records_of("ner", "conll2003", "test")]
    file = write_records("sentences.json", [{"text": text} for text in texts])
    peak = peak_rate()
    rows = []
    for model in arguments.models:
        runs = [run_side("toolkit_predict.py", "batch", model, file, cores=1) for _ in range(ROUNDS)]
        rate = multiplications(model, texts) / median(run["seconds"] for run in runs)
        rows.append([model.name, rate / 1e9, 100 * rate / peak])
    print(table([[instruction_sets()[0], "billion multiplications/s", f"% of the core's {peak / 1e9:.0f}"], *rows]))


if __name__ == "__main__":
    main()
