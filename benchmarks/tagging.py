"""What the taggers' benchmarks share: a few labelled sentences of a public set, and training on records."""

import argparse
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from common import records_of, write_jsonl

import toolkit
from toolkit.data.rows import Record
from toolkit.model.model import Model

LABELLED = 300


def add_training_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--init", help="start from this backbone, in place of BERT's input embeddings")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--split", default="test", help="the split to score")


def training_options(arguments: argparse.Namespace) -> dict[str, Any]:
    start = {"init": arguments.init} if arguments.init else {"embeddings": "google-bert/bert-base-uncased"}
    return start | {"epochs": arguments.epochs}


def few_and_rest(data: str, seed: int) -> tuple[list[Record], list[Record]]:
    """Random sentences of the train split, and all its others."""
    records = records_of("ner", data, "train")
    Random(seed).shuffle(records)
    return records[:LABELLED], records[LABELLED:]


def fit_on(records: list[Record], **options: Any) -> Model:
    """A tenth of the records is held out for validation, as it is for a user with one file."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        train = write_jsonl(records, Path(folder, "train.jsonl"))
        return toolkit.fit("ner", train=train, out=Path(folder, "model"), **options)
