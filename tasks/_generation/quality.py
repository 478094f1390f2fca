"""A score that predicts an output's metric, fitted after training (quality estimation, Specia et al. 2009).

The decoder's own confidence won't do. It is highest where the decoder merely copied, and blind to what it left out.
"""

from collections.abc import Callable, Iterator, Sequence
from math import exp, log, log1p
from operator import mul
from random import Random
from typing import NamedTuple

import numpy as np

from toolkit.io.rows import Record
from toolkit.text.words import gaps_and_words, has_unspaced_script


class Evidence(NamedTuple):
    """What is known of an output without a reference. Less of each is better. An image gives only the first four."""

    #: Minus the log-probability, for each piece and for the whole, on a log scale.
    surprise: float
    total_surprise: float
    #: Minus the log of its length in hundreds of characters, since a longer text earns more surprise.
    brevity: float
    #: The share of its words that it has written before, beyond the source's share.
    repeated: float
    #: How much of the source the attention passed over.
    uncovered: float = 0.0
    #: The share of its words that are the source's, names and numbers aside.
    copied: float = 0.0
    #: How far the log of its length is below and above the one that its source suggests.
    too_short: float = 0.0
    too_long: float = 0.0
    #: The share of the source's words that didn't recur in training, and whether there is any.
    unfamiliar: float = 0.0
    any_unfamiliar: float = 0.0


#: The weights that a fit starts from, and that few validation records leave nearly as they are. The intercept is first.
PRIOR = (1.8, -1.0, -0.4, -0.3, -0.5, -0.5, -0.5, -1.0, -0.5, -1.0, 0.0)
_PRIOR_STRENGTH = 0.5


def evidence_of(
    written: list[str],
    log_probability: float,
    pieces: int,
    uncovered: float,
    source: list[str],
    is_familiar: Callable[[str], bool],
    length_ratio: float | None,
) -> Evidence:
    """`written` and `source` are words. `length_ratio` is in bytes, where an output's length follows its source's."""
    ours = [word for word in written if word[0].isalpha()]
    theirs = [word for word in source if word[:1].isalpha()]
    surprise = max(-log_probability, 0.0)
    brevity = -log((sum(map(len, written)) + 1) / 100)
    own = (min(surprise / (pieces + 1), 5.0), log1p(surprise), brevity, max(_repeated(ours) - _repeated(theirs), 0.0))
    if not theirs:
        return Evidence(*own)

    # A capital marks a name, but for the first word's.
    common = {word for word in theirs if not word[0].isupper()} | {theirs[0]}
    copied = sum(word in common for word in ours) / max(len(ours), 1)
    unfamiliar = [word for word in theirs if not is_familiar(word)]
    unfamiliar_share = sum(1.0 if word in common else 0.5 for word in unfamiliar) / len(theirs)
    excess = log((_size(written) + 2) / (length_ratio * _size(source) + 2)) if length_ratio else 0.0
    is_any = any(not word[0].isupper() for word in unfamiliar)
    return Evidence(*own, uncovered, copied, max(-excess, 0.0), max(excess, 0.0), unfamiliar_share, is_any)


def _repeated(words: list[str]) -> float:
    return 1 - len(set(words)) / len(words) if words else 0.0


def _size(words: list[str]) -> int:
    return len("".join(words).encode(errors="replace"))


def estimated(evidence: Evidence, weights: Sequence[float]) -> float:
    return 1 / (1 + exp(-max(weights[0] + sum(map(mul, weights[1:], evidence)), -30)))


def fit_weights(evidence: np.ndarray, metrics: np.ndarray) -> list[float]:
    """Logistic regression on metrics from 0 to 1. No weight is above zero, so no fault can ever raise a score."""
    from scipy.optimize import minimize
    from scipy.special import expit

    inputs = np.column_stack([np.ones(len(evidence)), evidence])

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = inputs @ weights
        change = weights - PRIOR
        loss = (np.logaddexp(0, scores) - metrics * scores).sum() + _PRIOR_STRENGTH * change @ change / 2
        return float(loss), inputs.T @ (expit(scores) - metrics) + _PRIOR_STRENGTH * change

    bounds = [(None, None)] + [(None, 0)] * (len(PRIOR) - 1)
    return [round(float(weight), 4) for weight in minimize(loss_and_gradient, PRIOR, jac=True, bounds=bounds).x]


def spoiled_pairs(records: list[Record], random: Random) -> Iterator[Record]:
    """One for each record: run into another, shuffled, or with made-up words. The references stay right."""
    for index, record in enumerate(records):
        if index % 4 == 3:  # a model tends to leave one of the two out
            other = random.choice(records)
            source = record["source"].rstrip().rstrip(".!?。！？") + " " + other["source"]
            yield {"source": source, "target": f"{_first(record['target'])} {_first(other['target'])}"}
            continue
        parts = gaps_and_words(record["source"])
        words = parts[1::2]
        if index % 4 == 0:
            random.shuffle(words)
        else:
            share = random.choice((0.15, 0.3, 0.6, 1.0))
            words = [_unfamiliar(word, random) if random.random() < share else word for word in words]
        parts[1::2] = words
        yield record | {"source": "".join(parts)}


def _first(target: str | list[str]) -> str:
    return target if isinstance(target, str) else target[0]


def _unfamiliar(word: str, random: Random) -> str:
    """A word that means nothing, in the same script."""
    if not word.isalpha():
        return word
    if has_unspaced_script(word):
        return chr(ord(word[0]) ^ random.randrange(1, 32)) + word[1:]
    letters = random.sample(word.lower(), len(word)) + random.choices(word.lower(), k=max(4 - len(word), 1))
    return "".join(letters).capitalize() if word[0].isupper() else "".join(letters)
