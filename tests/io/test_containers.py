import csv
import gzip
import io
import json
import zipfile

import datasets
import openpyxl
import pytest
from helpers import read
from hypothesis import given
from hypothesis import strategies as st

from toolkit import UserError
from toolkit.config import limits
from toolkit.config.groups import DataOptions
from toolkit.data.splits import read_splits
from toolkit.io.inputs import given_inputs
from toolkit.io.records import read_records
from toolkit.io.sources import find_sources
from toolkit.registry import TASKS, task_class

PAIRS = [{"source": 'NA, "null"; x', "target": "007"}, {"source": "two\nlines", "target": "Größe"}]
ROWS = [["Source", "TARGET"], *(list(pair.values()) for pair in PAIRS)]
TITLED = [["My pairs", ""], ["", ""], *ROWS[:2], ["", ""], ROWS[2]]


def delimited(rows, delimiter):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue()


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", delimited(ROWS, ",")),
        ("a.CSV", "\ufeff" + delimited(TITLED, ";")),
        ("a.csv", delimited(ROWS, "\t")),
        ("a.tsv", delimited(TITLED, "\t")),
        ("a.csv.gz", gzip.compress(delimited(ROWS, ",").encode())),
        ("a.xlsx", workbook(TITLED)),
        ("a.json", json.dumps(PAIRS, indent=1)),
        ("a.json", "\n".join(map(json.dumps, PAIRS))),
        ("a.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, PAIRS))),
    ],
    ids=lambda value: value if len(value) < 9 else "",
)
def test_every_container_gives_the_same_records(file, name, content):
    assert read("translation", file(name, content)) == PAIRS


def test_other_encodings_need_the_flag(file):
    for encoding in ("cp1252", "utf-16", "utf-16-le"):
        path = file("a.csv", delimited(ROWS, ",").encode(encoding))
        with pytest.raises(UserError, match="--encoding"):
            read("translation", path)
        assert read("translation", path, encoding=encoding) == PAIRS


def test_columns_by_name_and_number(file):
    assert read("translation", file("a.csv", "x,y,z\n1,2,3\n"), columns={"source": "Z", "target": "x"}) == [
        {"y": "2", "source": "3", "target": "1"}
    ]
    (record,) = read("translation", file("b.tsv", "eins\tone\n"), columns={"source": "2", "target": "1"})
    assert record == {"source": "one", "target": "eins"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "source,target\na,b\nc,d,e\n", "line 3.*3 cells"),
        ("a.csv", 'source,target\n"a,b\nc,d\n', "line 2.*quote"),
        ("a.csv", "source,source,target\na,b,c\n", "two columns"),
        ("a.jsonl", '{"source": "a", "target": "b"}\n{"source": \n', "line 2.*JSON"),
        ("a.json", '[{"source": "a", "target": "b"},\n{"source": "c"}]', "line 2.*target"),
        ("a.json", '[{"source": "a", "target": "b"}', "JSON"),
        ("a.jsonl", '{"source": "\\ud83d", "target": "b"}', "surrogate"),
        ("a.jsonl", '{"source": ' + "[" * 150 + "]" * 150 + "}", "nested"),
        ("a.json", "[" * 100_000, "nested"),
        ("a.xlsx", "not a workbook", "xlsx"),
        ("a.parquet", "not parquet", "Parquet"),
        ("a.csv.gz", gzip.compress(b"source,target\n" * 50)[:-9], "gzip"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_a_fault_is_named_with_its_place(file, name, content, message):
    with pytest.raises(UserError, match=message) as error:
        read("translation", file(name, content))
    assert name in str(error.value)


def test_skip_bad_lists_what_it_skips(file, capsys):
    path = file("a.jsonl", 'oops\n{"source": "a", "target": "b"}\n{"source": "", "target": "b"}\n')
    assert len(read("translation", path, skip_bad=True)) == 1
    told = capsys.readouterr().err
    assert "a.jsonl, line 1" in told
    assert "1 record: skipped, one side is empty" in told


def test_limits(file, monkeypatch):
    monkeypatch.setattr(limits, "COMPRESSION_ALLOWANCE", 100_000)
    with pytest.raises(UserError, match="limit"):
        read("translation", file("a.jsonl.gz", gzip.compress(b"\n" * 5_000_000)))
    with zipfile.ZipFile(bomb := file("a.xlsx", b""), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 5_000_000)
    with pytest.raises(UserError, match="limit"):
        read("translation", bomb)
    with pytest.raises(UserError, match="limit"):
        read("translation", file("b.jsonl", json.dumps({"source": "a" * 5_000_001, "target": "b"})))
    with pytest.raises(UserError, match="entities"):
        read("sentiment", file("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><sentences>&b;</sentences>'))


def test_the_hubs_layout_and_its_numbered_labels(tmp_path):
    tags = datasets.Sequence(datasets.ClassLabel(names=["O", "B-LOC"]))
    features = datasets.Features({"tokens": datasets.Sequence(datasets.Value("string")), "ner_tags": tags})
    table = datasets.Dataset.from_dict({"tokens": [["in", "Oslo"]], "ner_tags": [[0, 1]]}, features)
    for split in ("train", "validation"):
        table.to_parquet(tmp_path / "data" / f"{split}-00000-of-00001.parquet")
    for data in (f"hf:{tmp_path}", str(tmp_path)):
        sources, options = find_sources(DataOptions(data=data), None)
        assert sources.keys() == {"train", "val"}
        ((record, _),) = read_records(task_class("ner")(), sources["val"], options)
        assert record["spans"] == [{"start": 3, "end": 7, "label": "LOC", "text": "Oslo"}]


@pytest.mark.parametrize("by_key", [False, True])
def test_numbered_labels_inside_spans(tmp_path, by_key):
    number = datasets.Value("int64")
    span = {"start": number, "end": number, "label": datasets.ClassLabel(names=["PER", "LOC"])}
    features = datasets.Features(
        {"text": datasets.Value("string"), "spans": datasets.Sequence(span) if by_key else [span]}
    )
    spans = {"start": [3], "end": [7], "label": [1]} if by_key else [{"start": 3, "end": 7, "label": 1}]
    datasets.Dataset.from_list([{"text": "in Oslo", "spans": spans}], features).to_parquet(tmp_path / "a.parquet")
    assert read("ner", tmp_path / "a.parquet")[0]["spans"] == [{"start": 3, "end": 7, "label": "LOC", "text": "Oslo"}]


@pytest.mark.parametrize("name", ["ner", "sentiment"])
def test_hidden_labels_stop_no_prediction_and_make_no_test_split(tmp_path, name, capsys):
    tags = datasets.Sequence(datasets.ClassLabel(names=["O", "B-POS"]))
    features = datasets.Features({"tokens": datasets.Sequence(datasets.Value("string")), "tags": tags})
    for split, labels in (("train", [0, 1]), ("dev", [0, 1]), ("test", [-1, -1])):
        table = datasets.Dataset.from_dict({"tokens": [["in", "Oslo"]], "tags": [labels]}, features)
        table.to_parquet(tmp_path / "set" / f"{split}.parquet")
    task = task_class(name)()
    for given_data in (table, tmp_path / "set/test.parquet"):
        assert [record["text"] for record in given_inputs(task, given_data)] == ["in Oslo"]
    assert read_splits(task, DataOptions(data=str(tmp_path / "set")), 0, tmp_path).parts.keys() == {"train", "val"}
    assert "no test split" in capsys.readouterr().err
    with pytest.raises(UserError, match="labels are hidden"):
        read(name, tmp_path / "set/test.parquet")


def test_known_sets_and_split_names(file, tmp_path, monkeypatch):
    for name in ("eng.train", "eng.testa", "eng.testb", "README.md", "latest.txt"):
        file(f"conll2003/{name}", "")
    monkeypatch.setenv("TOOLKIT_DATA", str(tmp_path))
    sources, _ = find_sources(DataOptions(data="conll2003"), None)
    names = {split: [path.name for path in source.paths] for split, source in sources.items()}
    assert names == {"train": ["eng.train"], "val": ["eng.testa"], "test": ["eng.testb"]}
    with pytest.raises(UserError, match="LatticeLSTM"):
        find_sources(DataOptions(data="resume-zh"), None)


KEYS = st.sampled_from(
    "text spans tokens tags label words start end data annotations result value source target translation context "  # noqa: SIM905
    "question answers answer_start qas paragraphs image images captions annotation_id annotator answer id en de".split()
)
LEAVES = (
    st.none()
    | st.booleans()
    | st.integers(-1, 5)
    | st.floats()
    | st.sampled_from(["", "Oslo is", "O", "B-X", "[", "a.png"])
)
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4), max_leaves=10
)
BITS = [
    "\n",
    "\r",
    "\t",
    ",",
    ";",
    '"',
    " ",
    "#",
    "O",
    "B-X",
    "a",
    "1",
    "(2 ",
    ")",
    "####",
    "=",
    "[",
    "]",
    "{",
    "a.png",
    "#0",
    "\0",
]
FILES = st.tuples(
    st.sampled_from(["a.json", "a.jsonl"]), st.dictionaries(KEYS, VALUES, max_size=6).map(json.dumps)
) | st.tuples(
    st.sampled_from(["a.csv", "a.tsv", "a.txt", "a.xml", "a.json"]),
    st.lists(st.sampled_from(BITS) | KEYS, max_size=25).map("".join),
)


@pytest.mark.parametrize("task", TASKS)
@given(FILES)
def test_any_file_gives_records_or_a_clear_error(tmp_path, task, named):
    (path := tmp_path / named[0]).write_bytes(named[1].encode())
    try:
        records = read(task, path)
    except UserError as error:
        assert named[0] in str(error)
    else:
        assert all(set(task_class(task).inputs) <= record.keys() for record in records)


def test_a_space_after_each_separator_is_no_part_of_the_cell(file):
    assert read("translation", file("a.csv", 'source, target\nYes, "Ja, gern"\n')) == [
        {"source": "Yes", "target": "Ja, gern"}
    ]
    assert read("translation", file("b.csv", "source,target\nYes, Ja\n"))[0]["target"] == " Ja"
    assert read("ner", file("c.csv", "word,tag\n Ana ,B-PER\nleft,O\n"))[0]["text"] == "Ana left"


def test_label_studios_regions_in_html_are_refused_and_not_taken_as_none(file):
    result = '{"type": "hypertextlabels", "value": {"start": "/p[1]", "hypertextlabels": ["LOC"]}}'
    with pytest.raises(UserError, match="hypertextlabels"):
        read("ner", file("a.json", f'[{{"data": {{"text": "Oslo"}}, "annotations": [{{"result": [{result}]}}]}}]'))
