from types import SimpleNamespace

import pytest

from toolkit.registry import task_class
from toolkit.tasks._tagging.decoding import TaggerBackend
from toolkit.tasks._tagging.memory import VOTE_WEIGHT, documents, with_memory
from toolkit.tasks._tagging.nesting import Found

LOC, PER = range(2)
TEXTS = ["Mrs Ana Jordan spoke.", "JORDAN won."]


def labels(doc_ids, probability):
    records = [{"text": text, "doc_id": doc_id} for text, doc_id in zip(TEXTS, doc_ids, strict=True)]
    found = [[Found(4, 14, PER, 0, 0.99)], [Found(0, 6, LOC, 0, probability)]]
    return [span.label for spans in with_memory(records, found, VOTE_WEIGHT) for span in spans]


def test_a_clear_name_settles_a_doubtful_one_of_its_own_document():
    assert labels("aa", 0.55) == [PER, PER]
    assert labels("aa", 0.95) == labels("ab", 0.55) == labels([None, None], 0.55) == [PER, LOC]


def test_documents_are_runs_of_one_id_and_long_texts():
    ids = [0, 0, 1, None, None, 0]
    records = [{"text": "a" * (300 if index == 4 else 3), "doc_id": doc_id} for index, doc_id in enumerate(ids)]
    assert list(documents(records)) == [[0, 1], [2], [4], [5]]


@pytest.mark.parametrize(("second", "weight"), [("PER", VOTE_WEIGHT), ("LOC", 0)])
def test_the_validation_split_decides_whether_to_remember(second, weight):
    guesses = {TEXTS[0]: [(4, 14, PER, 0, 0.99)], TEXTS[1]: [(0, 6, LOC, 0, 0.55)]}
    runner = TaggerBackend(None, None)
    runner.tag_texts = lambda texts: [guesses[text] for text in texts]
    predictor = SimpleNamespace(backend=runner, tokenizer=None)
    spans = [{"start": 4, "end": 14, "label": "PER"}, {"start": 0, "end": 6, "label": second}]
    gold = [{"text": t, "spans": [s], "doc_id": n} for n in range(5) for t, s in zip(TEXTS, spans, strict=True)]
    task = task_class("ner")(state={"labels": ["LOC", "PER"]})
    task.calibrate(gold, predictor)
    assert task.state.document_memory == weight
    assert task.score(task.predict(gold, predictor), gold)["f1"] == 100
    task.configure({"spans": {"document_memory": 0}})
    assert task.predict(gold, predictor)[1]["spans"][0]["label"] == "LOC"
