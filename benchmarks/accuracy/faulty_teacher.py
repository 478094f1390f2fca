"""A student of a stand-in language model that replays gold labels, one reply in ten bad, against the gold file."""

import argparse
import os
from random import Random
from tempfile import TemporaryDirectory

import toolkit
from benchmarks.common import fit_on, records_of
from benchmarks.stand_in import chat_server, replaying
from toolkit.console import table

SENTENCES = 1000
BAD_SHARE = 0.1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    data = parser.parse_args().data
    train = Random(0).sample(records_of("ner", data, "train"), SENTENCES)
    gold = records_of("ner", data, "test")
    labels = sorted({span["label"] for record in train for span in record["spans"]})
    with TemporaryDirectory() as folder, chat_server(replaying(train, BAD_SHARE)) as (url, _):
        os.environ["TOOLKIT_CACHE"] = folder
        texts = [{"text": record["text"]} for record in train]
        teaching = {"model": "stand-in"}
        student = toolkit.fit("ner", text=texts, labels=labels, teacher=url, teaching=teaching, out=f"{folder}/m")
    taught = student.test(gold)["f1"]
    direct = fit_on(train).test(gold)["f1"]
    print(table([[data, "gold file", "stand-in", "% of it"], ["F1", direct, taught, 100 * taught / max(direct, 1e-9)]]))


if __name__ == "__main__":
    main()
