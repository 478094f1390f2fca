import json
import random

import numpy as np
import pytest
from helpers import read_jsonl, sample, sample_file, write_jsonl
from scipy.stats import bootstrap

from toolkit.config.groups import ReadOptions
from toolkit.errors import UserError
from toolkit.registry import TASKS, task_class
from toolkit.reports.compare import difference_intervals, scorer
from toolkit.reports.prediction_files import read_predictions


def spoiled(gold, share, seed=0):
    """The gold as predictions, with some records taking a neighbour's labels."""
    draw = random.Random(seed)
    predicted = []
    for index, record in enumerate(gold):
        other = gold[index - 1] if draw.random() < share else record
        labels = {key: other[key] for key in ("spans", "answers", "target", "captions") if key in other}
        if "spans" in labels and other is not record:
            labels["spans"] = [span | {"label": "ODD"} for span in record["spans"][:1]]
        predicted.append(record | labels)
    return predicted


@pytest.mark.parametrize("name", TASKS)
def test_a_tally_scores_any_sample_as_the_metric_does(name):
    task = task_class(name)()
    gold = sample(name)[:30]
    if name == "ner":
        gold[0]["spans"].insert(0, {"start": 0, "end": len(gold[0]["text"]), "label": "ALL", "text": gold[0]["text"]})
    if name == "qa":
        gold[0]["answers"] = []
    predicted = spoiled(gold, 0.5)
    assert task.diagnostics.tally(predicted, gold)
    resampled = np.array([0, *np.random.default_rng(0).integers(30, size=29)])
    for drawn in (np.arange(30), resampled):
        expected = task.score([predicted[i] for i in drawn], [gold[i] for i in drawn])
        found = scorer(task, predicted, gold)(drawn)
        if name == "captioning" and drawn is resampled:
            del expected["cider"], found["cider"]  # whose weights stay those of the whole set
        assert found == pytest.approx(expected)


def test_the_interval_is_scipys_paired_bootstrap():
    draw = np.random.default_rng(1)
    first = draw.normal(50, 20, 200)
    second = first + draw.normal(1, 3, 200)
    (found,) = difference_intervals(lambda i: {"m": first[i].mean()}, lambda i: {"m": second[i].mean()}, 200).values()
    expected = bootstrap((second - first,), np.mean, method="percentile", rng=draw).confidence_interval
    assert found == pytest.approx(expected, abs=0.06)


def test_a_model_equals_its_own_predictions(cli, tagger, joint, tmp_path):
    test = sample_file("ner", "test")
    cli("predict", tagger, "--input", test, "--output", tmp_path / "a.jsonl")
    changes = json.loads(cli("compare", tagger, tmp_path / "a.jsonl", "--test", test, "--json").out)["ner"]
    scores = json.loads(cli("test", tagger, "--json").out)["ner"]
    assert changes == {key: {"a": one, "b": one, "difference": 0, "interval": [0, 0]} for key, one in scores.items()}
    assert cli("compare", joint, tagger, "--test", test).out.count("records a second") == 2


@pytest.mark.parametrize("name", ["ner", "qa", "summarization", "captioning"])
def test_the_better_file_wins_and_its_inputs_are_shown(cli, tmp_path, name):
    gold = sample(name)[:40]
    worse = spoiled(gold, 0.7)
    files = [write_jsonl(tmp_path / f"{n}.jsonl", one) for n, one in enumerate((worse, gold[::-1], gold))]
    outputs = ["--errors", tmp_path / "e.jsonl", "--out", tmp_path / "a.html"]
    if name == "captioning":
        write_jsonl(files[1], [record | {"captions": record["captions"][:1]} for record in gold])
    done = cli("compare", *files[:2], "--test", files[2], "--task", name, *outputs)
    assert "B is better" in done.out
    assert "B is better: B - A is +" in (tmp_path / "a.html").read_text("utf-8")
    entries = read_jsonl((tmp_path / "e.jsonl").read_text("utf-8"))
    assert {(entry["winner"], entry["is_right"]) for entry in entries} == {("B", True)}
    assert "overwritten" in cli("compare", *files[:2], "--test", files[2], "--task", name, "--out", files[0]).err


def predictions(name, path, gold):
    return read_predictions(task_class(name)(), path, gold, ReadOptions())


def test_other_tools_files_are_lined_up_with_the_gold(file):
    gold = [{"text": "Hi, Ana's  here", "spans": []}]
    (tagged,) = predictions("ner", file("a.conll", "Hi O\n, O\nAna B-PER\n's O\nhere O\n"), gold)
    assert tagged["spans"] == [{"start": 4, "end": 7, "label": "PER", "text": "Ana"}]
    pairs = [{"source": text, "target": "x"} for text in "abc"]
    assert [one["target"] for one in predictions("translation", file("a.de", "A\r\n\r\nC\r\n\r\n"), pairs)] == [
        "A",
        "",
        "C",
    ]
    beside_gold = file("a.csv", "source,target,Prediction\na,x,A\nb,x,B\nc,x,C\n")
    assert [one["target"] for one in predictions("translation", beside_gold, pairs)] == ["A", "B", "C"]
    questions = [{"id": key, "question": key, "context": "Tea", "answers": []} for key in ("k1", "k2")]
    answered = predictions("qa", file("a.json", '{"k2": "", "k1": "tea"}'), questions)
    assert [one["answers"] for one in answered] == [[{"text": "tea"}], []]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "one\n", "1 prediction for 2 test records"),
        ("a.jsonl", '{"source": "a", "target": "x"}', "no prediction for 1 of the 2"),
        ("a.jsonl", '{"source": "a", "target": 5}', "line 1"),
        ("a.jsonl", "", "no predictions"),
    ],
)
def test_predictions_that_dont_fit_are_refused(file, name, content, message):
    with pytest.raises(UserError, match=message):
        predictions("translation", file(name, content), [{"source": text, "target": "x"} for text in "ab"])
