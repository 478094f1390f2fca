"""Questions a second on SQuAD's dev split, against DistilBERT."""

import argparse
import sys
from pathlib import Path

from common import CORES, peer_python, records_of, run_side, write_records

from toolkit.console import table
from toolkit.registry import task_class

PEER = "distilbert/distilbert-base-cased-distilled-squad"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="model folders trained on squad, exported or not")
    parser.add_argument(
        "--stride", type=int, default=30, help="take every so-manyth; the peer needs half an hour for all"
    )
    arguments = parser.parse_args()
    gold = records_of("qa", "squad", "test")[:: arguments.stride]
    inputs = [{"question": record["question"], "context": record["context"]} for record in gold]
    file = write_records("squad-dev.json", inputs)
    sides = {"DistilBERT": (peer_python("transformers", "transformers", share_torch=True), "distilbert_qa.py", PEER)}
    sides |= {Path(model).name: (sys.executable, "toolkit_predict.py", model) for model in arguments.models}

    speeds = {}
    rows = []
    for name, (python, script, model) in sides.items():
        results = [run_side(python, script, "batch", model, file, cores=cores) for cores in CORES]
        scores = task_class("qa")().score(results[0]["predicted"], gold)
        speeds[name] = [len(gold) / result["seconds"] for result in results]
        rows.append([name, scores["exact_match"], scores["f1"]])
        for speed, peers in zip(speeds[name], speeds["DistilBERT"], strict=True):
            rows[-1] += [speed, speed / peers]
    header = [f"{len(gold)} questions", "EM", "F1", "a second, 1 core", "× DistilBERT", "2 cores", "× DistilBERT"]
    print(table([header, *rows]))


if __name__ == "__main__":
    main()
