import json

import pytest
from helpers import sample
from scipy.stats import binomtest

import toolkit
from toolkit.model.evaluation import evaluate
from toolkit.reports.score_report import thresholds, wilson


@pytest.mark.parametrize(("hits", "trials"), [(0, 1), (3, 10), (50, 50), (911, 1000)])
def test_the_interval_is_wilsons(hits, trials):
    expected = binomtest(hits, trials).proportion_ci(method="wilson")
    assert wilson(hits, trials)[1:] == pytest.approx((100 * expected.low, 100 * expected.high), abs=1e-4)


def test_each_row_is_what_that_min_score_would_score(tagger, cli):
    by_score = thresholds(evaluate(toolkit.load(tagger), "ner", sample("ner"), min_score=0.9))
    for least in (0, 0.5, 0.7):
        scores = json.loads(cli("test", tagger, "--min-score", least, "--json").out)["ner"]
        _, precision, recall = by_score.at(least)
        assert (precision.value, recall.value) == pytest.approx((scores["precision"], scores["recall"]))


def test_an_answer_is_right_where_it_matches_exactly(joint):
    result = evaluate(toolkit.load(joint), "qa", sample("qa"))
    for index in (0, 1):
        result.unfiltered[index]["answers"] = [result.gold[index]["answers"][0] | {"score": 1.0}]
    kept, precision, recall = thresholds(result).at(1.0)
    assert (kept, precision.value) == (2, 100)
    assert recall.value == pytest.approx(200 / sum(bool(record["answers"]) for record in result.gold))


def test_test_shows_and_draws_the_thresholds(cli, joint, tmp_path):
    done = cli("test", joint, "--out", tmp_path / "a.html")
    assert done.out.count("precision (95% interval)") == (tmp_path / "a.html").read_text("utf-8").count("<svg") == 4
