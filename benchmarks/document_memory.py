"""A tagger's F1 with each sentence alone, and with the memory of its document."""

import argparse

from common import records_of

import toolkit
from toolkit.console import table
from toolkit.tasks._tagging.memory import VOTE_WEIGHT


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--data", default="conll2003", help="a set that marks its documents")
    parser.add_argument("--splits", nargs="+", default=["val", "test"])
    arguments = parser.parse_args()
    model = toolkit.load(arguments.model)
    rows = []
    for split in arguments.splits:
        gold = records_of("ner", arguments.data, split)
        alone = model.test(gold, document_memory=0)["f1"]
        remembered = model.test(gold, document_memory=VOTE_WEIGHT)["f1"]
        rows.append([split, alone, remembered, remembered - alone])
    print(table([["F1", "sentences alone", "with memory", "gain"], *rows]))


if __name__ == "__main__":
    main()
