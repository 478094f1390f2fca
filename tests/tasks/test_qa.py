import json
import pickle

import numpy as np
import pytest
import torch
from helpers import fit_tiny, read, sample, without_scores, write_jsonl

import toolkit
from toolkit.export.export import export
from toolkit.tasks.qa.datamodule import QaDataModule
from toolkit.tasks.qa.metric import question_score

CONTEXT = "The cart opens at nine. Art is free."


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ({"text": ["nine"], "answer_start": [18]}, [(18, 22)]),
        ([{"text": "nine", "answer_start": 16}], [(18, 22)]),
        ([{"start": 18, "end": 22}], [(18, 22)]),
        (" At  nine", [(15, 22)]),
        ("Art", [(24, 27)]),
        ({"text": [], "answer_start": []}, []),
    ],
)
def test_answers_are_placed(file, answers, expected):
    (record,) = read("qa", file("a.jsonl", json.dumps({"context": CONTEXT, "question": "When?", "answers": answers})))
    assert [(answer["start"], answer["end"]) for answer in record["answers"]] == expected


def test_an_absent_answer_is_named(file):
    squad = {
        "data": [
            {"paragraphs": [{"context": CONTEXT, "qas": [{"id": "q7", "question": "?", "answers": [{"text": "ten"}]}]}]}
        ]
    }
    with pytest.raises(toolkit.UserError, match=r"q7.*'ten' is not in its context"):
        read("qa", file("a.json", json.dumps(squad)))


@pytest.mark.parametrize(
    ("ours", "gold", "expected"),
    [
        (["The  Cat!"], ["dog", "a cat"], (1, 1)),
        (["big black cat"], ["black dog"], (0, 0.4)),
        (["北京大学"], ["北京。"], (0, 2 / 3)),
        ([], [], (1, 1)),
        (["the"], [], (0, 0)),
    ],
)
def test_squads_scores(ours, gold, expected):
    assert question_score(*([{"text": text} for text in side] for side in (ours, gold))) == pytest.approx(expected)


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    """Trained with a third of the questions asked of another context, and so without an answer."""
    folder, records = tmp_path_factory.mktemp("qa"), sample("qa", "train")
    unanswerable = [
        record | {"question": other["question"], "answers": []}
        for record, other in zip(records[::2], records[::-2], strict=True)
    ]
    train = write_jsonl(folder / "train.jsonl", records + unanswerable)
    small = {"backbone": {"hidden": 24, "embedding": 24}, "reader": {"hidden": 16}, "training": {"learning_rate": 0.02}}
    return fit_tiny("qa", folder / "model", train=train, epochs=5, **small), folder / "model"


def held_out(folder):
    return list(QaDataModule(train=folder.parent / "train.jsonl").splits.parts["val"])


def test_says_no_answer_with_a_tuned_threshold(reader):
    model, folder = reader
    scores = json.loads((folder / "metrics.json").read_text())["qa"]
    assert scores["f1"] > scores["f1/always no answer"] + 15
    assert min(scores["f1/answerable"], scores["f1/unanswerable"]) > 30
    assert model.tasks["qa"].state.threshold != 0


def test_held_out_questions_share_no_context_with_train(reader):
    held = held_out(reader[1])
    everything = read("qa", reader[1].parent / "train.jsonl")
    assert sum(record["context"] in {one["context"] for one in held} for record in everything) == len(held)


def test_finds_an_answer_on_the_last_page_with_distinct_alternatives(reader):
    records = [r | {"context": "Rain fell slowly over quiet fields. " * 150 + r["context"]} for r in sample("qa")[:10]]
    found = [record["answers"] + record["alternatives"] for record in reader[0].predict(records, n_best=3)]
    assert sum(answers[0]["start"] >= 150 * 36 for answers in found) >= 9
    for answers in found:
        assert len({answer["text"] for answer in answers}) == len(answers) > 1
        assert [a["score"] for a in answers] == sorted((a["score"] for a in answers), reverse=True)


def test_likeness_is_the_cosine_of_the_vectors_and_exports(file, tmp_path):
    vectors = file("v.txt", "the 1 0 0\nwhen 0 3 4\nnine 0 1 0\nis 0 -1 0\n")
    model = fit_tiny("qa", tmp_path / "m", embeddings=vectors)
    likeness = model.network.heads[0].likeness
    arrays = model.tokenizer.by_word([["nine", "when", "is"]])
    arrays |= {f"question_{name}": array for name, array in model.tokenizer.by_word([["when"]]).items()}
    scores = likeness({name: torch.from_numpy(array) for name, array in arrays.items()}, torch.zeros(1, 1, 16))[2]
    cosines = torch.cosine_similarity(
        *(torch.tensor(arrays[name]).float() for name in ("vectors", "question_vectors")), 2
    )
    torch.testing.assert_close(scores[0, ..., 0], 6 * likeness.gains[0] * cosines.relu())
    assert scores.any()

    export(tmp_path / "m", tmp_path / "e")
    records = sample("qa")[:8]
    assert without_scores(toolkit.load(tmp_path / "e").predict(records)) == without_scores(model.predict(records))


def test_scores_are_calibrated_on_the_validation_split(reader):
    model, folder = reader
    held = held_out(folder)
    raw = toolkit.load(folder)
    raw.tasks["qa"].state.calibration = []

    def log_loss(predictions):
        pairs = [(ours["answers"], gold["answers"]) for ours, gold in zip(predictions, held, strict=True)]
        cases = [(ours[0]["score"], question_score(ours, gold)[0]) for ours, gold in pairs if ours]
        return -np.mean([np.log(max(score if right else 1 - score, 1e-4)) for score, right in cases])

    ours = model.predict(held)
    theirs = raw.predict(held)
    assert without_scores(ours) == without_scores(theirs)
    assert log_loss(ours) < log_loss(theirs)
    assert len(model.tasks["qa"].state.no_answer_calibration) == 2


def test_answers_from_documents_have_their_file_and_offsets(reader, file, cli, tmp_path):
    model, folder = reader
    records = sample("qa")[::3]
    contexts = list(dict.fromkeys(record["context"] for record in records))
    texts = {"a.txt": "Grüße 😀\r\n\r\n" + "\r\n\r\n".join(contexts[::2]), "more/b.md": "\n\n".join(contexts[1::2])}
    paths = {str(file(f"docs/{name}", "\ufeff" + text)): text for name, text in texts.items()}
    found = model.predict([record["question"] for record in records], documents=tmp_path / "docs", n_best=2)
    answers = [answer for record in found for answer in record["answers"] + record["alternatives"]]
    assert {answer["file"] for answer in answers} == set(paths)
    for answer in answers:
        assert paths[answer["file"]][answer["start"] : answer["end"]] == answer["text"]
        assert answer["text"] in answer["passage"]
    assert model.test(records, documents=paths)["f1"] > 0.4 * model.test(records)["f1"]

    question = records[0]["question"]
    assert json.loads(cli("predict", folder, question, "--documents", tmp_path / "docs", "--n-best", 2).out) == found[0]
    assert pickle.loads(pickle.dumps(model.configured("qa", {"documents": paths}))).documents.search(question, 1)
    assert model.predict(["", "zzzqq?"], documents=paths)[1]["answers"] == []
    assert "context" in model.tasks["qa"].inputs
