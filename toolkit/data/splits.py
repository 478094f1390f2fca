"""A task's train, validation and test records, read to disk, with the parts that weren't given held out."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from pathlib import Path

import numpy as np

from toolkit.config.defaults import Workload
from toolkit.config.groups import DataOptions
from toolkit.config.settings import without_folders
from toolkit.console import log
from toolkit.data.store import Store
from toolkit.errors import UserError
from toolkit.io.records import HiddenLabels, Readable, Schema, read_records
from toolkit.io.rows import Record, Report
from toolkit.io.sources import SPLITS, find_sources, uses_sample
from toolkit.text.words import split_words

VAL_SHARE = 0.1
VAL_RECORDS = 2000
# A stored record keeps where it was read, for messages.
PLACE = "__place__"


@dataclass
class Splits:
    """`digests` tell whether a split's records have changed."""

    parts: dict[str, Store]
    origin: str
    is_sample: bool
    digests: dict[str, str]
    held_out: list[str] = field(default_factory=list)
    #: The user's own training records, and how many times an epoch holds each beside model-labelled ones.
    gold: Store | None = None
    gold_weight: int = 1
    is_self_trained: bool = False

    def workload(self, schema: Schema) -> Workload:
        train = self.parts["train"]
        sample = train.sample(1000)
        found = sum(len(split_words(text).words) for record in sample for text in schema.texts(record))
        words = round(found * len(train) / len(sample))
        return Workload(len(train), words, len(self.parts["val"]), self.is_sample, self.is_self_trained)


def stable_hash(text: str, seed: int = 0) -> int:
    digest = blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8, salt=seed.to_bytes(8))
    return int.from_bytes(digest.digest(), signed=True)


def read_splits(
    task: Readable, asked: DataOptions, seed: int, folder: Path, report: Report | None = None, needs_train: bool = True
) -> Splits:
    """Without `needs_train`, a teacher will supply the train split if there is none, and the sample is never used."""
    if uses_sample(asked) and not needs_train:
        return Splits({}, "", False, {})
    sources, options = find_sources(asked, task.sample())
    if "train" not in sources and needs_train:
        found = f" It has only: {', '.join(sources)}." if options.data else ""
        raise UserError(f"There is no training data.{found} Name its files with --train.")
    if options.test_fraction and "test" in sources:
        raise UserError("--test-fraction holds out a test part, and there is a test split already. Leave it out.")
    digests = {split: blake2b(digest_size=16) for split in SPLITS}

    def entries(split: str) -> Iterator[tuple[Record, int]]:
        for record, place in read_records(task, sources[split], options, report):
            if options.split_by and split == "train" and options.split_by not in record:
                raise UserError(f"{place}: has no {options.split_by!r} for --split-by. It has: {', '.join(record)}.")
            group = str(record.get(options.split_by)) if options.split_by else task.schema.group(record)
            digests[split].update(json.dumps(task.schema.identity(record), default=str).encode())
            yield record | {PLACE: place}, stable_hash(group, seed)

    parts = {}
    for split in SPLITS:
        is_asked_for = split != "test" or not options.test_fraction
        if "train" in sources and split in sources["train"].other_splits and is_asked_for:
            sources.setdefault(split, replace(sources["train"], split=split))
        if split in sources:
            try:
                parts[split] = Store(folder / f"{split}.arrow", entries(split))
            except HiddenLabels:
                if split != "test" or asked.test:
                    raise
                log.warning(f"{sources[split]} hides its labels, so there is no test split.")
    origin = "the built-in sample" if uses_sample(asked) else _origin(options)
    splits = Splits(parts, origin, uses_sample(asked), {split: digests[split].hexdigest() for split in parts})
    if "train" in parts:
        hold_out_missing(splits, options, task.schema)
        splits.gold = splits.parts["train"]
    return splits


def hold_out_missing(splits: Splits, options: DataOptions, schema: Schema) -> None:
    """Take from train the parts that no file gave."""
    parts = splits.parts
    total = len(parts["train"])
    if options.test_fraction:
        _hold_out(splits, "test", options.test_fraction * total, schema)
    if "val" not in parts:
        _hold_out(
            splits,
            "val",
            options.val_fraction * total if options.val_fraction else min(VAL_SHARE * total, VAL_RECORDS),
            schema,
        )
    splits.parts = {split: parts[split] for split in SPLITS if split in parts}


def _origin(options: DataOptions) -> str:
    names = [Path(path).name for path in options.train]
    if len(names) > 3:
        names = [*names[:2], f"{len(names) - 2} more files"]
    return ", ".join(filter(None, [options.data and without_folders(options.data), *names]))


def _hold_out(splits: Splits, split: str, records: float, schema: Schema) -> None:
    """Whole groups, in the order of their seeded hashes. One too large for the part stays in train."""
    train = splits.parts["train"]
    groups, firsts, sizes = np.unique(train.numbers, return_index=True, return_counts=True)
    if len(groups) and schema.stratum(train.take([0])[0]) is not None:
        order = _stratified([schema.stratum(record) for record in train.select(firsts)])
        groups, sizes = groups[order], sizes[order]
    if len(groups) < 2:
        raise UserError(f"There are too few different records to hold out a {split} part. Add data, or give --{split}.")
    fitting = sizes <= max(records, sizes.min())
    number = np.clip(np.searchsorted(np.cumsum(sizes[fitting]), round(records)) + 1, 1, len(groups) - 1)
    held = np.isin(train.numbers, groups[fitting][:number])
    splits.parts |= {"train": train.select(~held), split: train.select(held)}
    splits.held_out.append(split)


def _stratified(strata: list[str | None]) -> np.ndarray:
    """An order of the groups in which any beginning has each stratum's share. A stratum's last group comes last."""
    totals = Counter(strata)
    seen: Counter[str | None] = Counter()
    places = []
    for stratum in strata:
        seen[stratum] += 1
        places.append(1.0 if seen[stratum] == totals[stratum] else (seen[stratum] - 0.5) / totals[stratum])
    return np.argsort(places, kind="stable")


def without_place(record: Record) -> Record:
    return {key: value for key, value in record.items() if key != PLACE}
