from math import log
from random import Random

import numpy as np
import pytest
from helpers import read_jsonl, sample
from sklearn.linear_model import LogisticRegression

import toolkit
from toolkit.tasks._generation.quality import PRIOR, Evidence, estimated, evidence_of, fit_weights, spoiled_pairs


def test_the_evidence_spelled_out():
    source = ["Send", "the", "invoice", "to", "Ana", "."]
    evidence = evidence_of(
        ["Ana", "invoice", "invoice", "da"], -3.0, 5, 0.2, source, {"Send", "the", "to"}.__contains__, 2
    )
    assert evidence == pytest.approx(Evidence(0.5, log(4), -log(0.2), 0.25, 0.2, 0.5, -log(21 / 42), 0, 1.5 / 5, 1))


def test_the_fit_is_logistic_regression_and_no_fault_raises_a_score():
    random = np.random.default_rng(0)
    evidence = random.normal(size=(20_000, len(PRIOR) - 1))
    slopes = -random.uniform(0.2, 1, len(PRIOR) - 1)
    right = random.random(len(evidence)) < 1 / (1 + np.exp(-evidence @ slopes))
    weights = fit_weights(evidence, right * 1.0)
    theirs = LogisticRegression().fit(evidence, right).predict_proba(evidence[:50])[:, 1]
    assert [estimated(Evidence(*row), weights) for row in evidence[:50]] == pytest.approx(theirs, abs=0.01)
    assert max(fit_weights(-evidence, right * 1.0)[1:]) == 0


def test_a_spoiled_source_keeps_its_reference():
    records = sample("translation")
    spoiled = list(spoiled_pairs(records, Random(0)))
    assert all(ours["target"].startswith(theirs["target"]) for ours, theirs in zip(spoiled, records, strict=True))
    assert (
        sum(ours["source"] != theirs["source"] for ours, theirs in zip(spoiled, records, strict=True))
        > len(records) / 2
    )


@pytest.mark.parametrize("task", ["translation", "summarization", "captioning"])
def test_min_score_keeps_the_text_and_marks_it(joint, task):
    model = toolkit.load(joint)
    assert model.tasks[task].state.quality not in ([], list(PRIOR))
    records = sample(task)[:6]
    plain = model.predict(records, task)
    least = float(np.median([record["score"] for record in plain]))
    marked = [record | ({"doubtful": True} if record["score"] < least else {}) for record in plain]
    assert model.predict(records, task, min_score=least) == marked


def test_predict_counts_the_doubtful_and_warns_of_another_field(cli, joint):
    own = [record["source"] for record in sample("translation")[:20]]
    result = cli("predict", joint, "--task", "translation", "--min-score", 1, *own, "42")
    assert ["doubtful" in record for record in read_jsonl(result.out)] == [True] * 20 + [False]
    assert "20 inputs" in result.err
    assert "unlike" not in result.err
    foreign = ["Qzx wvvk jjqq xkcdq zzyqv pqwx", "Nie rozumiem tego zdania wcale, przepraszam"]
    assert "unlike the training data" in cli("predict", joint, "--task", "translation", *foreign).err
