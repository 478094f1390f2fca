"""A tagger of people, organisations and places, on sets that it wasn't trained on, as written and in lower case."""

import argparse

import toolkit
from benchmarks.common import records_of
from toolkit.console import table
from toolkit.io.rows import Record

SETS = ("conll2003", "uner-en")
LABELS = ("PER", "ORG", "LOC")


def prepared(record: Record, lower: bool) -> Record:
    """Each sentence alone. A letter whose small form is longer stays as it is, so that the offsets hold."""
    text = "".join(own.lower() if lower and len(own.lower()) == 1 else own for own in record["text"])
    spans = [[span["start"], span["end"], span["label"]] for span in record["spans"] if span["label"] in LABELS]
    return {"text": text, "spans": spans}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="en-ner")
    parser.add_argument("--split", choices=["val", "test"], default="test", help="val, while choosing settings")
    arguments = parser.parse_args()
    model = toolkit.load(arguments.model)
    metrics = ["f1", "precision", "recall", *(f"f1/{label}" for label in LABELS)]
    rows: list[list[object]] = [[arguments.split, *metrics]]
    for data in SETS:
        gold = records_of("ner", data, arguments.split)
        for lower in (False, True):
            scores = model.test([prepared(record, lower) for record in gold])
            rows.append([f"{data}, lower case" if lower else data, *(scores[metric] for metric in metrics)])
    print(table(rows))


if __name__ == "__main__":
    main()
