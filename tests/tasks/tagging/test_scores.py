from itertools import product

import numpy as np
import pytest
from helpers import sample, untrained

import toolkit
from toolkit.decoding.calibration import calibrated
from toolkit.registry import task_class
from toolkit.tasks._tagging.schemes import of_level


def scores(model, records):
    return np.array([span["score"] for record in model.predict(records) for span in record["spans"]])


def test_fit_stores_a_calibration_that_prediction_applies(tagger):
    model = toolkit.load(tagger)
    state = model.tasks["ner"].state
    calibration = state.calibration
    after = scores(model, sample("ner"))
    state.calibration = []
    before = scores(model, sample("ner"))
    assert np.abs(after - before).max() > 0.01
    assert after == pytest.approx(calibrated(before, calibration), abs=0.005)


def test_word_uncertainty_equals_brute_force_over_all_levels():
    spans = [{"start": 0, "end": 3, "label": "X", "text": "a b"}, {"start": 2, "end": 3, "label": "X", "text": "b"}]
    records = [{"text": "a b c", "spans": spans}]
    model = untrained("ner", records)[0].model()
    predictor = model.predictor("ner")
    outputs = predictor.encode(model.tokenizer.by_text(["a b c"]))
    expected = np.zeros(3)
    for level in range(2):
        emissions = outputs[of_level("emissions", level)][0]
        transitions = outputs[of_level("transitions", level)]
        marginals = np.zeros(emissions.shape)
        for path in product(range(5), repeat=3):
            score = emissions[range(3), path].sum() + transitions[[-1, *path], [*path, -1]].sum()
            marginals[range(3), path] += np.exp(score)
        expected = np.maximum(expected, 1 - marginals.max(1) / marginals.sum(1))
    ((_, uncertainties),) = model.tasks["ner"].uncertainty(records, predictor)
    assert uncertainties == pytest.approx(expected, abs=1e-5)


def test_uncertainty_covers_every_word_and_comes_with_the_usual_prediction(tagger):
    model = toolkit.load(tagger)
    records = [{"text": text} for text in ("", "it rained", "She flew to Oslo and " * 60)]
    predictions, uncertainties = zip(*model.tasks["ner"].uncertainty(records, model.predictor("ner")), strict=True)
    # Here numpy sums the CRF's paths, and there the engine, so a score may round the other way.
    usual = [[pytest.approx(span, abs=2e-4) for span in own["spans"]] for own in model.predict(records)]
    assert [own["spans"] for own in predictions] == usual
    assert list(map(len, uncertainties)) == [0, 2, 300]
    assert all(((own > 0) & (own < 1)).all() for own in uncertainties)


@pytest.mark.parametrize(("edges", "expected"), [([(3, 5)], False), ([(n, n + 1) for n in range(8)], True)])
def test_text_without_spaces_is_not_one_word(edges, expected):
    text = "这家的鱼汤很好喝"
    task = task_class("sentiment")()
    task.prepare(
        [{"text": text, "spans": [{"start": a, "end": b, "label": "POS", "text": text[a:b]} for a, b in edges]}]
    )
    assert task.state.every_word == expected
