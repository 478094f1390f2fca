import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import read, read_jsonl

from toolkit import UserError

TEXTS = ["My card is late", "Where is the parcel, please?", "I was charged twice", "The box never came"]
LABELS = ["billing", "delivery", "billing", "delivery"]
PAIRS = list(zip(TEXTS, LABELS, strict=True))


def each(pattern, pairs=PAIRS):
    return "".join(pattern.format(text=text, label=label) + "\n" for text, label in pairs)


def labelled(*paths, **options):
    return [(own["text"], own.get("labels", own.get("label"))) for own in read("classification", *paths, **options)]


def studio_task(text, labels):
    result = {"type": "choices", "from_name": "topic", "to_name": "text", "value": {"choices": labels}}
    return {"data": {"text": text}, "annotations": [{"result": [result]}]}


FILES = {
    "usual.csv": "text,label\n" + each('"{text}",{label}'),
    "other names.csv": "id;Message;Category\n" + each("7;{text};{label}"),
    "no header.tsv": each("{text}\t{label}"),
    "label first.tsv": each("{label}\t{text}"),
    "unknown header.tsv": "v1\tv2\n" + each("{label}\t{text}", PAIRS * 2),
    "fasttext.txt": each("__label__{label} {text}"),
    "label last.txt": each("{text} __label__{label}"),
    "doccano.jsonl": each('{{"id": 1, "text": "{text}", "label": ["{label}"]}}'),
    "old doccano.jsonl": each('{{"id": 1, "data": "{text}", "label": ["{label}"]}}'),
    "name beside number.jsonl": each('{{"text": "{text}", "label": 3, "label_text": "{label}"}}'),
    "spacy.jsonl": each('{{"text": "{text}", "label": {{"{label}": 1.0, "other": 0.0}}}}'),
    "studio.json": json.dumps([studio_task(text, [label]) for text, label in PAIRS]),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_records(name, file):
    found = labelled(file(name, FILES[name]))
    assert found == PAIRS * (2 if name.startswith("unknown") else 1)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'text,labels\nLate and broken,"late, broken"\nFine,\n'),
        ("a.csv", "text,tags\nLate and broken,late|broken\nFine,\n"),
        ("a.csv", "text,labels\nLate and broken,\"['late', 'broken']\"\nFine,[]\n"),
        ("a.csv", "id,text,late,broken\n0,Late and broken,1,1\n1,Fine,0,0\n"),
        ("a.csv", "text,late,broken\nLate and broken,TRUE,TRUE\nFine,FALSE,\n"),
        (
            "a.jsonl",
            '{"text": "Late and broken", "labels": ["late", "broken", "late"]}\n{"text": "Fine", "labels": []}',
        ),
    ],
)
def test_several_labels(name, content, file):
    assert labelled(file(name, content)) == [("Late and broken", ["late", "broken"]), ("Fine", [])]


def test_a_comma_in_one_label_stays(file):
    assert labelled(file("a.csv", 'text,category\nA mug,"Home, kitchen"\n')) == [("A mug", "Home, kitchen")]


def test_a_spreadsheets_number_is_the_label_that_was_typed(file):
    assert labelled(file("a.jsonl", '{"text": "a", "label": 1.0}\n{"text": "b", "label": 0}')) == [
        ("a", "1"),
        ("b", "0"),
    ]


def test_a_number_before_each_text(file):
    pairs = [(text, str(number % 2)) for number, text in enumerate(TEXTS)]
    assert labelled(file("a.txt", each("{label} {text}", pairs))) == pairs


def test_numbers_are_named_by_the_file_beside_them(file):
    file("labels.txt", "joy\nanger\nfear\n")
    rows = "".join(f"Some text number {n}\t{labels}\tid{n}\n" for n, labels in enumerate(["0", "1,2", "0", "1,2"]))
    assert [labels for _, labels in labelled(file("a.tsv", rows))] == ["joy", ["anger", "fear"]] * 2
    with pytest.raises(UserError, match="names 0 to 2"):
        labelled(file("b.tsv", rows + "One more text here\t3\tid9\n" + rows))


def test_the_hubs_numbered_labels_get_their_names(tmp_path):
    features = {"label": {"_type": "ClassLabel", "names": ["billing", "delivery"]}}
    table = pa.table({"text": [*TEXTS, "Hidden"], "label": [0, 1, 0, 1, -1]})
    pq.write_table(
        table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})}),
        tmp_path / "a.parquet",
    )
    assert labelled(tmp_path / "a.parquet") == PAIRS


def test_a_folder_for_each_class(file, tmp_path, cli):
    for split in ("train", "test"):
        for number, (text, label) in enumerate(PAIRS):
            file(f"mail/{split}/{label}/{number}.txt", f"{text}\n\nRegards, {split}")
    expected = sorted((f"{text}\n\nRegards, train", label) for text, label in PAIRS)
    assert sorted(labelled(tmp_path / "mail/train")) == expected
    checked = cli("check", "--task", "classification", "--data", tmp_path / "mail")
    assert (checked.status, "delivery" in checked.out) == (0, True)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", each("{text}"), "no one column plainly holds the labels"),
        ("a.tsv", each("{text}\t{label}\tnorth", PAIRS * 2), "--columns text=2,label=1"),
        ("a.csv", "text,late,broken\n" + "Late,1,0\n" * 1000 + "Odd,2,0\n", "must be 0 or 1"),
        ("a.jsonl", '{"text": "Ana", "label": [[0, 3, "PER"]]}', "--task ner"),
        ("a.jsonl", '{"text": "Late", "labels": [0, 1, 0]}', "marks with no names"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(name, content, cause, file):
    with pytest.raises(UserError, match=cause):
        labelled(file(name, content))


def test_the_advised_columns_work(file):
    path = file("a.tsv", each("{text}\t{label}\tnorth", PAIRS * 2))
    assert labelled(path, columns={"text": "1", "label": "2"}) == PAIRS * 2


@pytest.mark.parametrize("name", ["usual.csv", "no header.tsv", "fasttext.txt"])
def test_sentiment_points_here(name, file, cli):
    refused = cli("convert", "--task", "sentiment", file(name, FILES[name]))
    assert (refused.status, "--task classification" in refused.err) == (2, True)


def test_a_row_without_a_label_is_counted(file, cli):
    converted = cli("convert", "--task", "classification", file("a.csv", "text,label\nOne,a\nTwo,\n"))
    assert len(read_jsonl(converted.out)) == 1
    assert "no label" in converted.err
