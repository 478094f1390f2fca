"""The formats of questions and of captions."""

import json
import unicodedata

import pytest
from helpers import read, write_jsonl
from PIL import Image

from toolkit import UserError
from toolkit.config.groups import DataOptions
from toolkit.data.splits import read_splits
from toolkit.registry import task_class

CONTEXT = "The U.S. left, and the U.S. came."


def places(records):
    return [[(answer["start"], answer["text"]) for answer in record["answers"]] for record in records]


def test_mrqa(tmp_path):
    question = {"qid": "q", "question": "Who came?", "question_tokens": [["Who", 0]], "answers": ["America", "us"]}
    detected = [{"text": "us", "char_spans": [[23, 26]], "token_spans": [[5, 5]]}]
    rows = [{"header": {"dataset": "x"}}, {"context": CONTEXT, "qas": [question | {"detected_answers": detected}]}]
    on_the_hub = {"text": ["us"], "char_spans": [{"start": [23], "end": [26]}]}
    rows.append(question | {"context": CONTEXT, "detected_answers": on_the_hub})
    records = read("qa", write_jsonl(tmp_path / "a.jsonl", rows))
    assert places(records) == [[(23, "U.S.")]] * 2
    assert records[0].keys() == {"qid", "context", "question", "answers"}


@pytest.mark.parametrize("forms", [("NFC", "NFD"), ("NFD", "NFC")])
@pytest.mark.parametrize("answer", ["Việt café", "서울"])
def test_an_answer_is_found_in_any_unicode_form(tmp_path, forms, answer):
    context = unicodedata.normalize(forms[0], f"Né à {answer}.")
    row = {"context": context, "question": "?", "answer": unicodedata.normalize(forms[1], answer)}
    start = context.index(" ", 4) + 1
    assert places(read("qa", write_jsonl(tmp_path / "a.jsonl", [row]))) == [[(start, context[start:-1])]]


def test_an_answer_does_not_end_inside_a_letter(tmp_path):
    with pytest.raises(UserError, match="not in its context"):
        read("qa", write_jsonl(tmp_path / "a.jsonl", [{"context": "café", "question": "?", "answer": "cafe"}]))


def test_an_offset_from_a_browser_finds_its_own_place_and_not_the_nearest(tmp_path):
    row = {"context": "😀😀😀😀😀 no, no", "question": "?", "answers": [{"text": "no", "answer_start": 11}]}
    assert places(read("qa", write_jsonl(tmp_path / "a.jsonl", [row]))) == [[(6, "no")]]


@pytest.mark.parametrize("start", [5, 6])
def test_doccanos_answer_is_not_recounted_into_a_word(tmp_path, start):
    row = {"text": "😀 in Oslo now", "question": "Where?", "label": [[start, start + 4, "ANSWER"]]}
    assert places(read("qa", write_jsonl(tmp_path / "a.jsonl", [row]))) == [[(5, "Oslo")]]


@pytest.fixture
def images(tmp_path):
    (tmp_path / "val2014").mkdir()
    for name in ("a.png", "b.png", "c.png", "val2014/d.png"):
        Image.new("RGB", (8, 8)).save(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'image_name| comment_number| comment\na.png| 0| " Hi " , he says\na.png| 1   A | B\n'),
        ("a.token", 'a.png#0\t" Hi " , he says\na.png#1\tA | B\nb.png.1#0\tA second download\n'),
        ("a.json", json.dumps({"a.png": ['" Hi " , he says', "A | B"]})),
    ],
)
def test_captions(file, images, name, content):
    assert [record["captions"] for record in read("captioning", file(name, content))] == [['" Hi " , he says', "A | B"]]


def test_karpathys_file_is_divided_as_it_says(file, images, tmp_path):
    splits = {"a.png": "train", "b.png": "val", "c.png": "test", "d.png": "restval"}
    listed = [{"filename": name, "split": split, "sentences": [{"raw": name}]} for name, split in splits.items()]
    listed[-1]["filepath"] = "val2014"
    path = file("dataset_coco.json", json.dumps({"images": listed, "dataset": "coco"}))
    parts = read_splits(task_class("captioning")(), DataOptions(train=[str(path)]), 0, tmp_path).parts
    captions = {split: [record["captions"][0] for record in store] for split, store in parts.items()}
    assert captions == {"train": ["a.png", "d.png"], "val": ["b.png"], "test": ["c.png"]}
    assert len(read("captioning", path)) == 4


def test_a_missing_context_is_named_with_a_flag_that_works(file):
    path = file("a.csv", "review,question,answer\nTea is hot.,How is tea?,hot\n")
    with pytest.raises(UserError, match="--columns context=NAME"):
        read("qa", path)
    assert places(read("qa", path, columns={"context": "review"})) == [[(7, "hot")]]


NOTES = [
    {"image_id": 0, "caption": "A box.", "is_rejected": False},
    {"image_id": 0, "caption": "qwer", "is_rejected": True},
    {"image_id": 0, "caption": "Too dark to tell.", "is_precanned": True},
]


@pytest.mark.parametrize(
    "content",
    [
        {"images": [{"id": 0, "file_name": "a.png"}], "annotations": NOTES},
        [note | {"image": "a.png"} for note in NOTES],
    ],
)
def test_rejected_captions_are_skipped(file, images, capsys, content):
    assert [record["captions"] for record in read("captioning", file("a.json", json.dumps(content)))] == [["A box."]]
    assert "rejected" in capsys.readouterr().err


def test_a_text_file_for_each_image(file, images, tmp_path, capsys):
    texts = [file("a.txt", "A box, red.\n\nA square.\n"), file("b.png.txt", "A tile.")]
    expected = [("a.png", ["A box, red.", "A square."]), ("b.png", ["A tile."])]
    for paths in ([tmp_path], texts, [*tmp_path.glob("*.png"), *texts]):
        records = read("captioning", *paths)
        assert sorted((record["image"][-5:], record["captions"]) for record in records) == expected
        assert ("no text file" in capsys.readouterr().err) == (paths != texts)
    (record,) = read("captioning", file("texts/d.txt", "Far off.").parent, images=str(tmp_path / "val2014"))
    assert record["image"] == str(tmp_path / "val2014/d.png")
