"""What a term list is worth on ncbi-disease: 300 labelled sentences, and the mentions of the train split's others."""

import argparse
from collections import defaultdict
from statistics import fmean

from benchmarks.common import few_and_rest, fit_on, records_of
from toolkit.config.groups import DataOptions
from toolkit.console import table
from toolkit.tasks._tagging.distillation import TaggerDistillation
from toolkit.tasks.ner import NerTask

DATA = "ncbi-disease"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--split", choices=["val", "test"], default="test")
    arguments = parser.parse_args()
    gold = records_of("ner", DATA, arguments.split)
    task = NerTask()
    scores = defaultdict(list)
    for seed in arguments.seeds:
        few, rest = few_and_rest(DATA, seed)
        options = {"seed": seed}
        terms = sorted({(span["text"], span["label"]) for record in rest for span in record["spans"]})
        print(f"Seed {seed}: {len(terms):,} terms")
        listed = TaggerDistillation(task).term_labeller(DataOptions(terms=terms)).label(gold)
        scores["the list alone"].append(task.score(listed, gold)["f1"])
        plain = fit_on(few, **options)
        scores["the model alone"].append(plain.test(gold)["f1"])
        scores["predict --terms"].append(plain.test(gold, terms=terms)["f1"])
        scores["fit --terms"].append(fit_on(few, terms=terms, **options).test(gold)["f1"])
    header = [f"{arguments.split} F1", *(f"seed {seed}" for seed in arguments.seeds), "mean"]
    print(table([header, *([name, *own, fmean(own)] for name, own in scores.items())]))


if __name__ == "__main__":
    main()
