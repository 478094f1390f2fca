"""How many labelled words `suggest` needs to match 1,000 random sentences.

python -m benchmarks.accuracy.suggest_labels ncbi-disease [--split val] [--seed 0] [--init en] [--epochs N]

Both sides draw from the train split and begin with the same 100 random sentences. A model is trained anew after each
round of suggestions, and each round adds 20% of the words that the 1,000 random sentences have.
"""

import argparse
import random
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import toolkit
from benchmarks.common import records_of, words_in, write_jsonl
from toolkit.console import quiet
from toolkit.io.rows import Record
from toolkit.reports.suggest import fingerprint, suggest

START = 100
RANDOM = 1000
VALIDATION = 200
SHARES = (0.3, 0.5, 0.7, 0.9)


def trained(train: list[Record], val: list[Record], options: dict[str, Any]) -> toolkit.Model:
    with TemporaryDirectory() as folder, quiet():
        train_file = write_jsonl(train, Path(folder, "train.jsonl"))
        val_file = write_jsonl(val, Path(folder, "val.jsonl"))
        return toolkit.fit("ner", train=train_file, val=val_file, out=Path(folder, "m"), **options)


def suggested(model: toolkit.Model, pool: list[Record], labelled: list[Record], words: float) -> list[Record]:
    """The best suggestions that have this many words in all, with their gold labels."""
    task = model.tasks["ner"]
    inputs = ({"text": record["text"], "number": number} for number, record in enumerate(pool))
    known = {fingerprint(task, record) for record in labelled}
    chosen = [
        pool[one.record["number"]] for one in suggest(task, model.predictor("ner"), inputs, int(words) // 4, known)
    ]
    totals = accumulate(len(record["words"]) for record in chosen)
    return [record for record, total in zip(chosen, totals, strict=True) if total <= words]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--split", default="test", choices=("val", "test"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--init", default="none")
    parser.add_argument("--epochs", type=int)
    asked = parser.parse_args()
    options = {name: value for name in ("seed", "init", "epochs") if (value := getattr(asked, name)) is not None}

    pool = [
        {key: record[key] for key in ("text", "spans", "words")} for record in records_of("ner", asked.data, "train")
    ]
    random.Random(asked.seed).shuffle(pool)
    val = pool[-VALIDATION:]
    del pool[-VALIDATION:]
    scored = records_of("ner", asked.data, asked.split)
    budget = words_in(pool[:RANDOM])

    def report(method: str, labelled: list[Record]) -> tuple[toolkit.Model, float]:
        model = trained(labelled, val, options)
        f1 = model.test(scored)["f1"]
        size = f"{len(labelled):>5} sentences, {words_in(labelled):>6} words ({words_in(labelled) / budget:4.0%})"
        print(f"{asked.data}, {asked.split}: {method:<8}{size}  F1 {f1:.1f}", flush=True)
        return model, f1

    _, wanted = report("random", pool[:RANDOM])
    labelled = pool[:START]
    model, _ = report("start", labelled)
    for share in SHARES:
        labelled = labelled + suggested(model, pool, labelled, share * budget - words_in(labelled))
        model, f1 = report("suggest", labelled)
        if f1 >= wanted:
            break


if __name__ == "__main__":
    main()
