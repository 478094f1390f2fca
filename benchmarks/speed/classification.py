"""Texts a second on one core, on Banking77's test split, against MiniLM and model2vec."""

import argparse
from pathlib import Path
from statistics import median

from benchmarks.common import records_of, run_side, write_records
from toolkit.console import table

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
PEERS = {
    "MiniLM in ONNX Runtime, 8 bits": ("Xenova/all-MiniLM-L6-v2", "onnx"),
    "SetFit's MiniLM in torch": (MINILM, "setfit"),
    "model2vec": (MINILM, "model2vec"),
}
ROUNDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="model folders trained on banking77")
    texts = [{"text": record["text"]} for record in records_of("classification", "banking77", "test")]
    file = write_records("banking77-test.json", texts)
    sides = {name: ("sentence_encoders.py", "batch", model, file, kind) for name, (model, kind) in PEERS.items()}
    sides |= {Path(model).name: ("toolkit_predict.py", "batch", model, file) for model in parser.parse_args().models}

    # The sides take turns, so that a busy moment hits all alike.
    rounds = [{name: run_side(*side, cores=1)["seconds"] for name, side in sides.items()} for _ in range(ROUNDS)]
    speeds = {name: len(texts) / median(own[name] for own in rounds) for name in sides}
    first = next(iter(speeds))
    rows = [[name, round(speed), speed / speeds[first]] for name, speed in speeds.items()]
    print(table([["", "texts/s", f"× {first}"], *rows]))


if __name__ == "__main__":
    main()
