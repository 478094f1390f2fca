"""Training on CoNLL-2003 without pretrained vectors: spaCy for four minutes, and the toolkit for under one."""

import json
from time import perf_counter

from common import WORK, peer_python, records_of, run_side, run_toolkit, write_records

from toolkit.console import table
from toolkit.tasks._tagging.metric import span_scores

SPACY_MODEL = WORK / "spacy-conll2003"


def spacy_python() -> str:
    return peer_python("spacy", "spacy>=3.8,<4")


def train_spacy() -> dict[str, float]:
    train = write_records("conll2003-train.json", records_of("ner", "conll2003", "train"))
    return dict(run_side(spacy_python(), "spacy_train.py", train, SPACY_MODEL, 240))


def main() -> None:
    trained = train_spacy()
    gold = records_of("ner", "conll2003", "test")
    found = run_side(
        spacy_python(), "spacy_predict.py", "batch", SPACY_MODEL, write_records("conll2003-test.json", gold)
    )
    out = WORK / "toolkit-conll2003"
    started = perf_counter()
    run_toolkit(
        "fit", "--task", "ner", "--data", "conll2003", "--init", "none", "--minutes", 0.6, "--out", out, "--overwrite"
    )
    seconds = perf_counter() - started
    ours = json.loads((out / "metrics.json").read_text("utf-8"))["ner"]["f1"]
    rows = [
        [
            f"spaCy {trained['version']}, its training loop alone",
            trained["seconds"],
            span_scores(found["predicted"], gold)["f1"],
        ],
        ["toolkit, the whole command", seconds, ours],
    ]
    print(table([["", "seconds", "test F1"], *rows]))


if __name__ == "__main__":
    main()
