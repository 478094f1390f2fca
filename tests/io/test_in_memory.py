from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
from helpers import read

from toolkit import UserError
from toolkit.config.groups import ReadOptions
from toolkit.io.in_memory import is_in_memory, plain_records, write_json_lines
from toolkit.io.records import read_records
from toolkit.io.sources import Source
from toolkit.registry import task_class

TAGGED = {"tokens": ["in", "Oslo"], "ner_tags": ["O", "B-LOC"]}


def numbered():
    tags = datasets.Sequence(datasets.ClassLabel(names=["O", "B-LOC"]))
    features = datasets.Features({"tokens": datasets.Sequence(datasets.Value("string")), "ner_tags": tags})
    return datasets.Dataset.from_list([TAGGED | {"ner_tags": [0, 1]}], features)


@pytest.mark.parametrize(
    "make",
    [
        lambda: [TAGGED],
        lambda: [("in Oslo", {"entities": [(3, 7, "LOC")]})],
        lambda: pd.DataFrame([{key: np.array(value) for key, value in TAGGED.items()}]),
        lambda: pd.DataFrame({"Sentence #": [1.0, np.nan], "Word": TAGGED["tokens"], "Tag": TAGGED["ner_tags"]}),
        numbered,
        lambda: numbered().with_format("numpy"),
        lambda: numbered().to_iterable_dataset(),
    ],
)
def test_data_in_memory_reads_as_its_file_does(tmp_path, make):
    data = make()
    assert is_in_memory(data)
    records = [record for record, _ in read_records(task_class("ner")(), Source(dataset=data), ReadOptions())]
    assert [record["spans"] for record in records] == [[{"start": 3, "end": 7, "label": "LOC", "text": "Oslo"}]]
    assert read("ner", write_json_lines(data, tmp_path / "a.jsonl")) == records


def test_paths_are_not_in_memory():
    assert not any(map(is_in_memory, ["a.csv", Path("a.csv"), ["a.csv"], [Path("a.csv")], [], None]))


def test_missing_cells_are_none_and_numbers_keep_their_type():
    frame = pd.DataFrame({"id": [1, 2], "text": ["a", None], "n": pd.array([1, pd.NA]), "day": [pd.NaT] * 2})
    assert list(plain_records(frame))[1] == {"id": 2, "text": None, "n": None, "day": None}


def test_faults_name_their_row_or_the_splits():
    source = Source(dataset=[TAGGED, {"tokens": ["a"]}], name="the test data")
    with pytest.raises(UserError, match="the test data, row 2"):
        list(read_records(task_class("ner")(), source, ReadOptions()))
    with pytest.raises(UserError, match=r"data\['train'\]"):
        list(plain_records(datasets.DatasetDict(train=numbered())))
