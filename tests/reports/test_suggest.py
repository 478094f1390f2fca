import json
import ntpath
import tracemalloc
from itertools import count, islice
from types import SimpleNamespace
from urllib.parse import unquote

import numpy as np
import pytest
from defusedxml.ElementTree import fromstring
from helpers import read, read_jsonl, sample, sample_file, without_scores, write_jsonl

import toolkit
from toolkit.io import rows
from toolkit.registry import TASKS, task_class
from toolkit.reports import annotation_tools
from toolkit.reports import suggest as suggesting
from toolkit.text.words import split_words

LABELS = {"classification": "label", "ner": "spans", "sentiment": "spans", "qa": "answers", "captioning": "captions"}


def chosen(texts, number, doubts):
    """What a tagger would be asked for, if it had these doubts about words."""
    task = task_class("ner")()
    task.uncertainty = lambda records, _: [
        ({"spans": []}, np.array([doubts.get(word, 0.0) for word in split_words(record["text"]).words]))
        for record in records
    ]
    predictor = SimpleNamespace(tokenizer=SimpleNamespace(split_words=split_words))
    return [one.record["text"] for one in suggesting.suggest(task, predictor, ({"text": t} for t in texts), number)]


def test_the_batch_is_uncertain_varied_and_without_duplicates():
    texts = ["all is clear", "we met Zed", "We  met Zed", "", "you met Zed", "we met Quill", "a long way to meet Ott"]
    doubts = {"Zed": 0.6, "Quill": 0.4, "Ott": 0.4}
    assert chosen(texts, 9, doubts) == [texts[index] for index in (1, 5, 6, 4, 0)]


def test_the_lazy_choice_is_the_greedy_one():
    draw = np.random.default_rng(0)
    worths = [{str(word): draw.random() for word in draw.integers(30, size=5)} for _ in range(60)]
    expected = []
    while len(expected) < 25:
        seen = [word for index in expected for word in worths[index]]
        gains = [sum(worth * 0.3 ** seen.count(word) for word, worth in own.items()) for own in worths]
        expected.append(max(set(range(60)) - set(expected), key=gains.__getitem__))
    assert suggesting._varied(worths, 25) == expected


def test_a_long_pool_takes_no_more_memory_and_its_last_line_counts(monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_RECORDS", 50)
    monkeypatch.setattr(suggesting, "LEAST_SHORTLIST", 50)
    peaks = []
    for size in (300, 3000):
        tracemalloc.start()
        pool = (f"{'x' * 200} {'Zed' if number == size else number}" for number in islice(count(1), size))
        assert chosen(pool, 1, {"Zed": 0.5})[0].endswith("Zed")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_suggestions_are_predictions_and_skip_what_is_excluded(cli, tagger, file, tmp_path):
    texts = ["Ana left Oslo.", "Zyx met Qwerty", "Vold rests", "It rains"]
    pool = write_jsonl(tmp_path / "pool.jsonl", [{"id": number, "text": text} for number, text in enumerate(texts)])
    known = [file("train.txt", "Ana B-PER\nleft O\nOslo B-LOC\n. O\n"), file("seen.txt", "vold rests\n")]
    done = cli("suggest", tagger, "--input", pool, "--exclude", *known)
    expected = toolkit.load(tagger).predict([{"id": number, "text": texts[number]} for number in (1, 3)])
    assert without_scores(sorted(read_jsonl(done.out), key=lambda one: one["id"])) == without_scores(expected)
    assert "Chose 2 of 4 inputs. 2 were in --exclude." in done.err
    assert "overwritten" in cli("suggest", tagger, "--input", pool, "--exclude", *known, "--output", known[0]).err
    assert "no such file" in cli("suggest", tagger, "--input", pool, "--exclude", "absent.conll").err


def test_an_input_is_known_whatever_its_punctuation():
    def mark(text):
        return suggesting.fingerprint(task_class("ner")(), {"text": text})

    assert mark("“Ana didn’t go.”") == mark("`` Ana did n't go . ''") == mark("ana didn't go")
    assert len({mark(text) for text in ("Ana went", "Ana went 2", "😀", "!?")}) == 4


def test_an_image_on_another_drive_keeps_its_whole_path(monkeypatch, tmp_path):
    monkeypatch.setattr(annotation_tools, "relpath", lambda path: ntpath.relpath("D:/a.png", "C:/"))
    made = annotation_tools.label_studio_task({"image": str(tmp_path / "a.png")}, {"captions": []}, "captions", "m")
    assert unquote(made["data"]["image"]).endswith(f"?d={tmp_path.as_posix()}/a.png")


@pytest.mark.parametrize("name", TASKS)
def test_what_each_tool_exports_is_read_back_as_it_was_suggested(cli, joint, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    task = task_class(name)()
    field = LABELS.get(name, "target")
    pool = sample_file(name, "test")
    if name != "captioning":
        subject = task.inputs[-1]
        inputs = [task.input(record) | {subject: "😀😀 " + record[subject]} for record in sample(name)[:12]]
        pool = write_jsonl(tmp_path / "pool.jsonl", inputs)
    words = ["suggest", joint, "--task", name, "--input", pool, "--n", 4]

    def essence(records):
        return without_scores(
            [{key: record[key] for key in (*task.inputs[: task.schema.reads_text * 2], field)} for record in records]
        )

    expected = essence(read_jsonl(cli(*words).out))
    assert len(expected) == 4
    assert any(record[field] for record in expected)

    studio = cli(*words, "--to", "label-studio")
    tasks = json.loads(studio.out)
    names = {tag.get("name"): tag for tag in fromstring(studio.err[studio.err.index("<View>") :].partition("\n")[0])}
    for result in (result for one in tasks for result in one["predictions"][0]["result"]):
        assert names[result["from_name"]].get("toName") == result["to_name"]
        assert names[result["to_name"]].get("value")[1:] in tasks[0]["data"]
    (tmp_path / "export.json").write_text(json.dumps([one | {"annotations": one["predictions"]} for one in tasks]))
    assert essence(read(name, "export.json")) == expected
    again = cli(*words, "--exclude", "export.json")
    assert "4 were in --exclude" in again.err

    doccano = cli(*words, "--to", "doccano", "--output", "doccano.jsonl")
    if name == "captioning":
        assert doccano.status == 2
        return
    assert essence(read(name, "doccano.jsonl")) == expected
    if field in ("spans", "answers"):
        for example, record in zip(read_jsonl((tmp_path / "doccano.jsonl").read_text("utf-8")), expected, strict=True):
            units = example["text"].encode("utf-16-le")
            quoted = [units[2 * start : 2 * end].decode("utf-16-le") for start, end, _ in example["label"]]
            assert quoted == [span["text"] for span in record[field]]


def test_an_unknown_label_is_looked_for(cli, tagger, file):
    sure = ["I take aspirin and other pills for my illness", "The doctor prescribed antibiotics and painkillers"]
    pool = file("pool.txt", "\n".join([*(record["text"] for record in sample("ner", "train")), *sure]))
    words = ["suggest", tagger, "--input", pool, "--n", 12]
    explored = cli(*words, "--labels", file("labels.yaml", "PER:\nMEDICINE: a drug or a pill\n"))
    texts = [record["text"] for record in read_jsonl(explored.out)]
    assert "50% of the batch explores, for 1 unknown or rare label" in explored.err
    assert (len(set(texts)), texts[0] in sure) == (12, True)
    assert cli(*words, "--labels", "per,LOC").out == cli(*words).out


def test_a_label_with_few_records_is_rare(cli, tagger, tmp_path):
    known = [record for record in sample("ner", "train") if "ORG" not in {span["label"] for span in record["spans"]}]
    exclude = write_jsonl(tmp_path / "known.jsonl", known)
    assert (
        "1 unknown or rare" in cli("suggest", tagger, "--input", sample_file("ner", "test"), "--exclude", exclude).err
    )
