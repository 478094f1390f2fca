"""Platt scaling, so that of the predictions with a score of 0.9, nine in ten are right (Platt 1999).

A calibration is a slope and an intercept on the log-odds. An empty one leaves a probability as it is.
"""

from collections.abc import Sequence
from math import exp, log

import numpy as np

_FLOOR = 1e-6
_LEAST_SLOPE = 0.05


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    clipped = np.clip(np.asarray(probabilities, np.float64), _FLOOR, 1 - _FLOOR)
    return np.log(clipped / (1 - clipped))


def calibrated(probabilities: np.ndarray, calibration: Sequence[float]) -> np.ndarray:
    if not calibration:
        return probabilities
    slope, intercept = calibration
    return 1 / (1 + np.exp(-slope * _log_odds(probabilities) - intercept))


def calibrated_score(probability: float, calibration: Sequence[float]) -> float:
    """`calibrated` for one number, rounded as records show it. A call to NumPy costs as much as tagging a word."""
    if calibration:
        clipped = min(max(probability, _FLOOR), 1 - _FLOOR)
        probability = 1 / (1 + exp(-calibration[0] * log(clipped / (1 - clipped)) - calibration[1]))
    return round(probability, 4)


def fit_calibration(
    probabilities: Sequence[float] | np.ndarray,
    correct: Sequence[bool] | np.ndarray,
    prior: Sequence[float] = (1.0, 0.0),
    spread: Sequence[float] = (0.25, 0.5),
) -> list[float]:
    """Logistic regression with a Gaussian prior, which decides where a validation split holds only a few cases.

    `prior` and `spread` are the means and standard deviations of the slope and the intercept.
    """
    from scipy.optimize import minimize  # only now, since predicting needs no SciPy
    from scipy.special import expit

    if not len(probabilities):
        return []
    inputs = np.stack([_log_odds(np.asarray(probabilities)), np.ones(len(probabilities))], 1)  # (N, 2)
    targets = np.asarray(correct, np.float64)
    precision = np.array(spread) ** -2.0

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = inputs @ weights
        loss = (np.logaddexp(0, scores) - targets * scores).sum() + precision @ (weights - prior) ** 2 / 2
        return float(loss), inputs.T @ (expit(scores) - targets) + precision * (weights - prior)

    weights = minimize(loss_and_gradient, np.array(prior, np.float64), jac=True).x

    # A slope above zero keeps the order of the scores.
    return [round(max(float(weights[0]), _LEAST_SLOPE), 4), round(float(weights[1]), 4)]


def calibration_error(
    scores: Sequence[float] | np.ndarray, correct: Sequence[bool] | np.ndarray, bins: int = 10
) -> float:
    """The expected calibration error: the mean gap between score and accuracy, in bins of equal width."""
    own = np.asarray(scores, np.float64)
    places = np.minimum((own * bins).astype(np.int64), bins - 1)
    gaps = np.bincount(places, own - np.asarray(correct, np.float64), bins)
    return float(np.abs(gaps).sum() / max(len(own), 1))
