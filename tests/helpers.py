"""Small models and files that many tests use."""

import json
import os
import re
import string
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import torch

import toolkit
from toolkit.config.groups import BackboneSettings, ReadOptions
from toolkit.config.settings import merge
from toolkit.io.records import read_records
from toolkit.io.rows import Report
from toolkit.io.sources import Source
from toolkit.model.network import Network
from toolkit.registry import task_class
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.vocabulary import count_words

ROOT = Path(__file__).parent.parent
TINY = {"backbone": {"hidden": 16, "embedding": 16, "layers": 1, "vocabulary": 500}, "training": {"precision": "fp32"}}
TINY_HEADS = {"decoder": {"hidden": 16, "max_target": 40}, "reader": {"hidden": 8}, "cnn": {"name": "small"}}


def tiny(*tasks, **options):
    groups = {group for task in tasks for group in task_class(task).groups()}
    return merge(TINY, {group: own for group, own in TINY_HEADS.items() if group in groups}, options)


def fit_tiny(task, out, **options):
    return toolkit.fit(task, out=out, **tiny(*task.split(","), **{"epochs": 1, **options}))


def sample_file(task, split):
    return task_class(task).sample() / f"{split}.jsonl"


def read(task, *paths, **options):
    source = Source([Path(path) for path in paths])
    return [record for record, _ in read_records(task_class(task)(), source, ReadOptions(**options))]


def sample(task, split="test"):
    return read(task, sample_file(task, split))


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), "utf-8")
    return path


def read_jsonl(text):
    return [json.loads(line) for line in text.split("\n") if line]


def untrained(name, records, backbone=None, **settings):
    """A network with random weights, and a training batch of the records."""
    torch.manual_seed(0)
    task = task_class(name)(merge(TINY_HEADS, settings))
    task.prepare(records)
    chosen = BackboneSettings(**TINY["backbone"] | {"piece_count": 2} | (backbone or {}))
    tokenizer = Tokenizer.train(count_words(text for r in records for text in task.schema.texts(r)), chosen)
    examples = [example for record in records for example, _ in task.examples(record, tokenizer, Report())]
    batch = {key: torch.from_numpy(v) for key, v in task.arrays(examples, tokenizer, np.random.default_rng(0)).items()}
    return Network(toolkit.Backbone(tokenizer, chosen), {name: task}).eval(), batch


def word_piece_rows(texts, size):
    """A BERT vocabulary of characters and common words. The library's trainer breaks ties anew in each process."""
    characters = sorted(set("".join(texts)) - set(string.whitespace))
    words = Counter(re.findall(r"\w\w+", " ".join(texts)))
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters, *(f"##{own}" for own in characters)]
    pieces += [word for word, _ in words.most_common(size - len(pieces))]
    return {piece: row for row, piece in enumerate(pieces)}


def without_scores(value):
    if isinstance(value, dict):
        return {key: without_scores(own) for key, own in value.items() if key != "score"}
    return [without_scores(own) for own in value] if isinstance(value, list) else value


def as_flags(options):
    from toolkit.config.settings import flatten

    return [str(word) for name, value in flatten(options).items() for word in (f"--{name}", value)]


def command(*words):
    return [sys.executable, "-m", "toolkit", *map(str, words)]


def environment(**extra):
    return os.environ | {"PYTHONPATH": str(ROOT)} | extra


def in_process(*words, env=None, **options):
    return subprocess.run(command(*words), env=environment(**(env or {})), capture_output=True, **options)


def shared_bytes(folder):
    """All that a model folder's ignore file lets through."""
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return b"\n".join(
        own.read_bytes() for own in files if own.relative_to(folder).parts[0] not in ("checkpoints", "logs")
    )


def same_weights(first, second):
    ours, theirs = (toolkit.load(folder).network.state_dict() for folder in (first, second))
    return ours.keys() == theirs.keys() and all(torch.equal(ours[name], theirs[name]) for name in ours)
