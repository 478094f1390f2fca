"""Questions a second on SQuAD's dev split, against DistilBERT."""

import argparse
import sys

from common import peer_python, records_of, run_side, write_records

from toolkit.console import table
from toolkit.registry import task_class

PEER = "distilbert/distilbert-base-cased-distilled-squad"
# The peer would need half an hour for them all.
STRIDE = 30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="model folders trained on squad, exported or not")
    models, gold = parser.parse_args().models, records_of("qa", "squad", "test")[::STRIDE]
    file = write_records("squad-dev.json", [{key: r[key] for key in ("question", "context")} for r in gold])
    python = peer_python("transformers", "transformers", share_torch=True)
    sides = {PEER: run_side(python, "distilbert_qa.py", "batch", PEER, file)}
    sides |= {model: run_side(sys.executable, "toolkit_predict.py", "batch", model, file) for model in models}
    rows = [
        [
            name,
            *task_class("qa")().score(side["predicted"], gold).values(),
            len(gold) / side["seconds"],
            sides[PEER]["seconds"] / side["seconds"],
        ]
        for name, side in sides.items()
    ]
    print(table([[f"{len(gold)} questions", "EM", "F1", "questions/s", "× DistilBERT"], *rows]))


if __name__ == "__main__":
    main()
