import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from toolkit.decoding.calibration import calibrated, calibrated_score, calibration_error, fit_calibration


def overconfident(size):
    random = np.random.default_rng(0)
    log_odds = random.normal(3, 3, size).clip(-12, 12)
    return expit(log_odds), random.random(size) < expit(0.5 * log_odds - 0.7)


def test_with_much_data_it_is_logistic_regression():
    probabilities, correct = overconfident(20_000)
    reference = LogisticRegression(C=1e9).fit(logit(probabilities)[:, None], correct)
    calibration = fit_calibration(probabilities, correct)
    assert calibration == pytest.approx([reference.coef_.item(), reference.intercept_.item()], abs=0.01)
    assert calibration_error(calibrated(probabilities, calibration), correct) < 0.015
    assert calibration_error(probabilities, correct) > 0.15


@pytest.mark.parametrize("size", [1, 5, 5000])
@pytest.mark.parametrize("probability", [0.0, 0.6, 1.0])
@pytest.mark.parametrize("correct", [False, True])
def test_one_sided_data_keeps_the_order_of_scores(size, probability, correct):
    scores = calibrated(np.array([0.1, 0.5, 0.9]), fit_calibration([probability] * size, [correct] * size))
    assert 0 < scores[0] < scores[1] < scores[2] < 1


@pytest.mark.parametrize("calibration", [[], [0.6, -0.3]])
def test_one_score_is_as_in_an_array(calibration):
    probabilities = [0.0, 0.123456, 0.99999, 1.0]
    expected = calibrated(np.array(probabilities), calibration).round(4).tolist()
    assert [calibrated_score(probability, calibration) for probability in probabilities] == expected


def test_calibration_error_by_hand():
    # Two bins: scores of 0.95 on average with half right, and one of 0.3 that is right.
    assert calibration_error([0.9, 1.0, 0.3], [True, False, True]) == pytest.approx(2 / 3 * 0.45 + 1 / 3 * 0.7)
