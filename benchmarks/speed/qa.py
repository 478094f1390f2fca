"""Questions a second on SQuAD's dev split, against DistilBERT."""

import argparse
from pathlib import Path

from benchmarks.common import CORES, records_of, run_side, write_records
from toolkit.console import table
from toolkit.registry import task_class

PEER = "distilbert/distilbert-base-cased-distilled-squad"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="model folders trained on squad, exported or not")
    parser.add_argument(
        "--stride", type=int, default=30, help="take every so-manyth; the peer needs half an hour for all"
    )
    parser.add_argument("--peer", default=PEER)
    arguments = parser.parse_args()
    gold = records_of("qa", "squad", "test")[:: arguments.stride]
    inputs = [{"question": record["question"], "context": record["context"]} for record in gold]
    file = write_records("squad-dev.json", inputs)
    sides = {"the peer": ("distilbert_qa.py", arguments.peer)}
    sides |= {Path(model).name: ("toolkit_predict.py", model) for model in arguments.models}

    speeds = {}
    rows = []
    for name, (script, model) in sides.items():
        results = [run_side(script, "batch", model, file, cores=cores) for cores in CORES]
        scores = task_class("qa")().score(results[0]["predicted"], gold)
        speeds[name] = [len(gold) / result["seconds"] for result in results]
        rows.append([name, scores["exact_match"], scores["f1"]])
        for speed, peers in zip(speeds[name], speeds["the peer"], strict=True):
            rows[-1] += [speed, speed / peers]
    header = [f"{len(gold)} questions", "EM", "F1"]
    for cores in CORES:
        header += [f"a second on {cores}", "× the peer"]
    print(table([header, *rows]))


if __name__ == "__main__":
    main()
