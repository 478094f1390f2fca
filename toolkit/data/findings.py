"""What is wrong with a task's data. `check` shows it all, and `fit` the serious part."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from toolkit.console import count
from toolkit.data.splits import PLACE, stable_hash
from toolkit.data.store import Store
from toolkit.errors import shorten
from toolkit.io.records import Readable
from toolkit.io.rows import Record

_RARE = 10


@dataclass(frozen=True)
class Finding:
    """`severity` is `error` (training would stop), `serious` or `note`."""

    kind: str
    severity: str
    count: int
    problem: str
    place: str
    example: str
    remedy: str

    def __str__(self) -> str:
        example = f": {self.example}" if self.example else ""
        return f"{self.problem}\n  for example {self.place}{example}\n  {self.remedy}"


@dataclass
class Survey:
    """One pass over a split. `inputs` and `wholes` hash each record without and with its labels."""

    store: Store
    inputs: np.ndarray
    wholes: np.ndarray
    labels: Counter[str]
    first_with: dict[str, int]
    oddities: dict[tuple[str, str], list[int]]


def survey(task: Readable, store: Store) -> Survey:
    found = Survey(store, np.empty(len(store), np.int64), np.empty(len(store), np.int64), Counter(), {}, {})
    for index, record in enumerate(store):
        given = [" ".join(str(record[name]).split()) for name in task.inputs]
        found.inputs[index] = stable_hash(repr(given))
        found.wholes[index] = stable_hash(repr((given, task.schema.gold(record))))
        for label in task.schema.labels(record):
            found.labels[label] += 1
            found.first_with.setdefault(label, index)
        for oddity in task.schema.oddities(record):
            found.oddities.setdefault(oddity, []).append(index)
    return found


def findings(task: Readable, surveys: Mapping[str, Survey]) -> Iterator[Finding]:
    def at(split: str, index: int) -> tuple[str, str]:
        record: Record = surveys[split].store.take([index])[0]
        return record[PLACE], shorten(record[task.inputs[0]], 80)

    train = surveys["train"]
    yield from _label_findings(surveys, at)
    for split, own in surveys.items():
        _, distinct = np.unique(own.wholes, return_index=True)
        if len(repeats := np.setdiff1d(np.arange(len(own.wholes)), distinct)):
            problem = f"{count(len(repeats), 'duplicate')} of earlier records in {split}."
            remedy = "Remove the duplicates, unless they are as common in real use."
            yield Finding("duplicates", "note", len(repeats), problem, *at(split, repeats[0]), remedy)
        distinct.sort()
        _, firsts = np.unique(own.inputs[distinct], return_index=True)
        if len(clashes := np.setdiff1d(distinct, distinct[firsts])):
            other, _ = at(split, int(np.argmax(own.inputs == own.inputs[clashes[0]])))
            problem = (
                f"{count(len(clashes), 'record')} in {split}: the same text as an earlier one, labelled differently."
            )
            remedy = f"Compare it with {other}, and settle the conflict if only one can be right."
            severity = "serious" if task.schema.one_right_answer and len(clashes) > 0.002 * len(own.inputs) else "note"
            yield Finding("conflicts", severity, len(clashes), problem, *at(split, clashes[0]), remedy)
        for earlier in list(surveys)[: list(surveys).index(split)]:
            if len(leaks := np.flatnonzero(np.isin(own.inputs, surveys[earlier].inputs))):
                problem = f"{count(len(leaks), 'record')} of {len(own.inputs):,} in {split}: also in {earlier}."
                remedy = "This leak flatters the scores. Remove them from one side."
                severity = "serious" if surveys[earlier] is train and len(leaks) > 0.01 * len(own.inputs) else "note"
                yield Finding("leaks", severity, len(leaks), problem, *at(split, leaks[0]), remedy)
        for (oddity, remedy), indices in own.oddities.items():
            problem = f"{count(len(indices), 'record')} in {split}: {oddity}."
            severity = "serious" if len(indices) > 0.02 * len(own.inputs) else "note"
            yield Finding("odd records", severity, len(indices), problem, *at(split, indices[0]), remedy)


def _label_findings(surveys: Mapping[str, Survey], at: Callable[[str, int], tuple[str, str]]) -> Iterator[Finding]:
    def first(label: str) -> tuple[str, str]:
        return next(at(split, own.first_with[label]) for split, own in surveys.items() if label in own.labels)

    total = sum((own.labels for own in surveys.values()), Counter[str]())
    trained = surveys["train"].labels
    spellings: dict[str, str] = {}
    for label, number in total.most_common():
        usual = spellings.setdefault("".join(label.casefold().split()), label)
        if usual != label:
            problem = f"The labels {label!r} and {usual!r} differ only in case or spaces."
            yield Finding("similar labels", "serious", number, problem, *first(label), "Use one spelling.")
        elif label not in trained:
            problem = f"The label {label!r} occurs only outside train, so it can never be predicted."
            yield Finding("unseen labels", "serious", number, problem, *first(label), "Add it to train, or mend it.")
        elif trained[label] < _RARE:
            problem = f"The label {label!r} has only {count(trained[label], 'example')} in train."
            yield Finding(
                "rare labels", "note", trained[label], problem, *first(label), "Add more, or merge it with another."
            )
