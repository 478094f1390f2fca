"""What a term list is worth on ncbi-disease: 300 labelled sentences, and the mentions of the train split's others."""

import argparse
from collections import defaultdict
from statistics import fmean

from common import records_of
from tagging import add_training_flags, few_and_rest, fit_on, training_options

from toolkit.console import table
from toolkit.tasks.ner import NerTask

DATA = "ncbi-disease"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_training_flags(parser)
    parser.add_argument("--no-labels", action="store_true", help="train on raw text that the list labels, instead")
    arguments = parser.parse_args()
    gold = records_of("ner", DATA, arguments.split)
    task = NerTask()
    scores = defaultdict(list)
    for seed in arguments.seeds:
        few, rest = few_and_rest(DATA, seed)
        options = training_options(arguments) | {"seed": seed}
        # The text of --no-labels is the rest, so its list comes from the few: a list never holds all of a text's names.
        listed = few if arguments.no_labels else rest
        terms = sorted({(span["text"], span["label"]) for record in listed for span in record["spans"]})
        print(f"Seed {seed}: {len(terms):,} terms")
        scores["the list alone"].append(task.score(list(task.label_with_terms(gold, terms, "utf-8")), gold)["f1"])
        if arguments.no_labels:
            taught = fit_on(list(task.label_with_terms(rest, terms, "utf-8")), terms=terms, **options)
            scores["a model of the text that it labels"].append(taught.test(gold)["f1"])
            continue
        plain = fit_on(few, **options)
        scores["the model alone"].append(plain.test(gold)["f1"])
        scores["predict --terms"].append(plain.test(gold, terms=terms)["f1"])
        scores["fit --terms"].append(fit_on(few, terms=terms, **options).test(gold)["f1"])
    header = [f"{arguments.split} F1", *(f"seed {seed}" for seed in arguments.seeds), "mean"]
    print(table([header, *([name, *own, fmean(own)] for name, own in scores.items())]))


if __name__ == "__main__":
    main()
