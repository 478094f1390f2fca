"""One batch of `suggest`, where the first model knows only one of a set's labels, against as many random words.

The first model has 50 sentences that hold the set's commonest label and no other.
"""

import argparse
from collections import Counter
from itertools import accumulate, product
from random import Random
from statistics import fmean

from benchmarks.common import fit_on, records_of, words_in
from toolkit.console import table
from toolkit.io.rows import Record
from toolkit.reports.exploring import lacking_labels
from toolkit.reports.suggest import suggest

START = 50
BATCH = 150
METHODS = ("random", "suggest", "suggest --labels")


def labels_in(record: Record) -> set[str]:
    return {span["label"] for span in record["spans"]}


def batches(train: list[Record], seed: int) -> tuple[list[Record], dict[str, list[Record]]]:
    """The first records, and each method's batch."""
    pool = Random(seed).sample(train, len(train))
    labels = Counter(label for record in pool for label in labels_in(record))
    first = [record for record in pool if labels_in(record) == {labels.most_common(1)[0][0]}][:START]
    pool = [record for record in pool if record not in first]
    model = fit_on(first, seed=seed)
    task = model.tasks["ner"]
    found = {"random": pool[:BATCH]}
    for method, lacking in zip(
        METHODS[1:], (None, lacking_labels(task, dict.fromkeys(labels, ""), first)), strict=True
    ):
        inputs = ({"text": record["text"], "number": number} for number, record in enumerate(pool))
        chosen = [
            pool[one.record["number"]]
            for one in suggest(task, model.predictor("ner"), inputs, 2 * BATCH, lacking=lacking)
        ]
        totals = accumulate(len(record["words"]) for record in chosen)
        found[method] = [own for own, total in zip(chosen, totals, strict=True) if total <= words_in(pool[:BATCH])]
    return first, found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--split", choices=["val", "test"], default="test", help="val, while choosing settings")
    parser.add_argument("--draws", type=int, default=2)
    arguments = parser.parse_args()
    scores: dict[tuple[str, str], list[float]] = {key: [] for key in product(METHODS, arguments.sets)}
    for data, seed in product(arguments.sets, range(arguments.draws)):
        first, found = batches(records_of("ner", data, "train"), seed)
        gold = records_of("ner", data, arguments.split)
        for method, batch in found.items():
            scores[method, data].append(fit_on(first + batch, seed=seed).test(gold)["f1"])
    rows = [[method, *(fmean(scores[method, data]) for data in arguments.sets)] for method in METHODS]
    print(table([["F1", *arguments.sets], *rows]))


if __name__ == "__main__":
    main()
