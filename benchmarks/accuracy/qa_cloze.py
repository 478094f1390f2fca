"""A reader with 500 labelled questions of SQuAD, with `--cloze` and without, scored on SQuAD's dev split."""

import argparse
import gzip
from random import Random

import toolkit
from benchmarks.common import ENGLISH_VECTORS, WORK, records_of, write_records
from toolkit.console import table

LABELLED = 500
PARAGRAPHS = 6000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", help="a gzip file of articles, one paragraph a line")
    with gzip.open(parser.parse_args().text, "rt", encoding="utf-8") as file:
        paragraphs = Random(0).sample(file.readlines(), PARAGRAPHS)
    WORK.mkdir(parents=True, exist_ok=True)
    text = WORK / "cloze.txt"
    text.write_text("".join(paragraphs), "utf-8")
    labelled = Random(0).sample(records_of("qa", "squad", "train"), LABELLED)
    train = write_records("cloze-train.json", labelled)
    gold = records_of("qa", "squad", "test")

    ways = {"labels alone": {}, "with --cloze": {"cloze": text, "unit": "line", "epochs": 2}}
    rows = []
    for name, options in ways.items():
        model = toolkit.fit(
            "qa", train=train, embeddings=ENGLISH_VECTORS, **options, out=WORK / "cloze", overwrite=True
        )
        scores = model.test(gold)
        rows.append([name, scores["exact_match"], scores["f1"]])
    print(f"{sum(len(paragraph.split()) for paragraph in paragraphs):,} words of text")
    print(table([["", "exact match", "F1"], *rows]))


if __name__ == "__main__":
    main()
