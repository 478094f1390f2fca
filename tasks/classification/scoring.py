"""From texts to a calibrated score for each label. N: texts. W: the backbone's width. L: labels."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from toolkit.data.batching import by_length
from toolkit.decoding.calibration import calibrated, fit_calibration
from toolkit.decoding.predictor import Backend

from .settings import ClassificationState

#: A longer text is read in even windows of up to this many words, and its vector is the mean of theirs.
WINDOW_WORDS = 128
_BATCH_TOKENS = 4096
# Fewer validation records than this say too little of the temperature, and training texts make up the number.
_ENOUGH_RECORDS = 30
# The share of the first class means' mistakes that training doesn't mend.
_LASTING_MISTAKES = 0.85
# A text is doubted from this many standard deviations below the validation texts' usual cosine with their class.
_UNFAMILIAR_DEVIATIONS = 2.5
_LEAST_DEVIATION = 0.06
# A label's own threshold counts as much as the common one once it has this many validation records.
_TRUSTED_RECORDS = 20


class Classes(NamedTuple):
    """The head's weights: (L, W) and (L,)."""

    vectors: np.ndarray
    margins: np.ndarray


class ClassifierBackend(Backend):
    def pool(self, rows: list[list[str]]) -> tuple[np.ndarray, Classes]:
        """The vector of each row of words. There must be a row, and none may be empty."""
        self.look_up(rows)
        batches = list(by_length(list(map(len, rows)), _BATCH_TOKENS))
        outputs = list(self.map(partial(self._encode_rows, rows), batches))
        pooled = np.concatenate([own["pooled"] for own in outputs])[np.argsort(np.concatenate(batches))]
        return pooled, Classes(outputs[0]["classes"], outputs[0]["margins"])

    def _encode_rows(self, rows: list[list[str]], chosen: np.ndarray) -> dict[str, np.ndarray]:
        return self.encode(self.tokenizer.by_word([rows[number] for number in chosen]))


def windows(words: Sequence[str]) -> list[list[str]]:
    count = -(-len(words) // WINDOW_WORDS)
    if count == 1:
        return [list(words)]
    edges = [number * len(words) // max(count, 1) for number in range(count + 1)]
    return [list(words[start:stop]) for start, stop in pairwise(edges)]


def summed_vectors(texts: list[list[str]], backend: ClassifierBackend) -> tuple[np.ndarray, Classes]:
    """(N, W): for each text, which has words, its windows' vectors times their words."""
    parts = list(map(windows, texts))
    rows = [row for own in parts for row in own]
    pooled, classes = backend.pool(rows)
    weighted = pooled * np.array(list(map(len, rows)), np.float32)[:, None]
    if len(rows) == len(texts):
        return weighted, classes
    return np.add.reduceat(weighted, np.cumsum([0, *map(len, parts[:-1])])), classes


def cosines_of(vectors: np.ndarray, classes: Classes) -> np.ndarray:
    """(N, L). In double precision, so that the size of a batch doesn't show in a rounded score."""
    return np.asarray(_unit(vectors) @ _unit(classes.vectors).T)


def _unit(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float64)
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12))


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(1, keepdims=True)))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def probabilities(logits: np.ndarray, state: ClassificationState) -> np.ndarray:
    """(N, L), for a text that is of the training data's kind."""
    if state.is_multi_label:
        return calibrated(sigmoid(logits), state.calibration)
    return np.asarray(np.exp(log_softmax(logits / state.temperature)))


def familiarity(cosines: np.ndarray, state: ClassificationState) -> np.ndarray:
    """(N, 1): near 1 for a text like the training data's, and near 0 for one that is far from every class."""
    if not state.familiarity:
        return np.ones((len(cosines), 1))
    middle, width = state.familiarity
    return sigmoid((cosines.max(1, keepdims=True) - middle) / width)


def fit_scores(cosines: np.ndarray, logits: np.ndarray, targets: np.ndarray, state: ClassificationState) -> None:
    """Fills the state's calibration from validation records. `targets`, (N, L), marks their labels."""
    has_label = targets.any(1)
    if not has_label.any():
        return
    nearest = cosines.max(1)[has_label]
    deviation = max(float(nearest.std()), _LEAST_DEVIATION)
    middle = float(np.median(nearest)) - _UNFAMILIAR_DEVIATIONS * deviation
    state.familiarity = [round(middle, 4), round(deviation / 3, 4)]
    if state.is_multi_label:
        state.calibration = fit_calibration(sigmoid(logits).ravel(), targets.ravel())
        state.thresholds = _thresholds(probabilities(logits, state) * familiarity(cosines, state), targets)
    else:
        state.temperature = _temperature(logits, targets, familiarity(cosines, state)[:, 0], state)


def _temperature(logits: np.ndarray, targets: np.ndarray, familiar: np.ndarray, state: ClassificationState) -> float:
    """The one under which the scores best tell whether each label is right (Guo et al. 2017).

    A model learns a few texts by heart, and a few validation records can't show that. The left-out training texts then
    say what the mean score should be. The temperature's logarithm has a standard normal prior.
    """
    from scipy.optimize import minimize_scalar  # only now, since predicting needs no SciPy

    is_right = targets[np.arange(len(targets)), logits.argmax(1)]
    added = np.clip(_ENOUGH_RECORDS - len(targets), 0, state.left_out)
    wrong = _LASTING_MISTAKES * (1 - state.left_out_right / max(state.left_out, 1))

    def loss(logarithm: float) -> float:
        scores = (np.exp(log_softmax(logits / np.exp(logarithm)).max(1)) * familiar).clip(1e-6, 1 - 1e-6)
        fit = np.log(np.where(is_right, scores, 1 - scores)).sum()
        fit += added * ((1 - wrong) * np.log(scores.mean()) + wrong * np.log(1 - scores.mean()))
        return float(logarithm**2 / 2 - fit)

    return round(float(np.exp(minimize_scalar(loss, bounds=(-3, 3), method="bounded").x)), 4)


def _thresholds(scores: np.ndarray, targets: np.ndarray) -> list[float]:
    """Each label's, for its best F1. One with few records leans on the threshold that is best for all together."""
    common = best_threshold(scores.ravel(), targets.ravel())
    thresholds = []
    for own_scores, is_right in zip(scores.T, targets.T, strict=True):
        trust = is_right.sum() / (is_right.sum() + _TRUSTED_RECORDS)
        thresholds.append(round(float(trust * best_threshold(own_scores, is_right) + (1 - trust) * common), 4))
    return thresholds


def best_threshold(scores: np.ndarray, is_right: np.ndarray) -> float:
    """Midway between the last score that the best F1 keeps and the first that it doesn't."""
    order = np.argsort(-scores, kind="stable")
    f1 = 2 * np.cumsum(is_right[order]) / (np.arange(1, len(order) + 1) + is_right.sum())
    last = int(f1.argmax())
    return float(np.append(scores[order], 0.0)[last : last + 2].mean())
