"""A translator from 2,000 pairs, alone and with 20,000 more sources that a teacher translates."""

import argparse
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from time import perf_counter

import toolkit
from benchmarks.common import splits_of, write_jsonl
from toolkit.config.process import tune_process
from toolkit.console import table

LABELLED = 2000
RAW = 20_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a public set from English to German")
    parser.add_argument("--teacher", default="google-t5/t5-small")
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    tune_process()
    splits = splits_of("translation", arguments.data)
    train = Random(0).sample(splits["train"], LABELLED + RAW)
    rows = []
    with TemporaryDirectory() as scratch:
        raw = write_jsonl([{"source": record["source"]} for record in train[LABELLED:]], Path(scratch, "raw.jsonl"))
        teaching = {"prompt": "translate English to German: ", "beam": 1}
        taught = {"text": [raw], "teacher": arguments.teacher, "teaching": teaching, "epochs": 6}
        for number, (name, options) in enumerate({"the pairs alone": {}, "with the teacher": taught}.items()):
            started = perf_counter()
            model = toolkit.fit("translation", train=train[:LABELLED], out=Path(scratch, str(number)), **options)
            minutes = (perf_counter() - started) / 60
            scores = model.test(splits[arguments.split])
            rows.append([name, scores["bleu"], scores["chrf"], minutes])
    print(table([["", "BLEU", "chrF", "minutes"], *rows]))


if __name__ == "__main__":
    main()
