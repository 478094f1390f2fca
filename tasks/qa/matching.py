"""Which words and sentences of a context match the question. These features are part of the model format."""

from collections.abc import Sequence

import numpy as np

from toolkit.text.sentences import split_sentences
from toolkit.text.words import Words

FEATURES = 12
_STEM = 5


def sentence_numbers(text: str, words: Words) -> np.ndarray:
    starts = [start for start, _ in split_sentences(text.replace("\n", " ").replace("\r", " "))]
    return np.searchsorted(starts, words.starts, "right") - 1


def stems(words: Sequence[str]) -> list[str]:
    return [word[:_STEM].lower() for word in words]


def match_features(
    context: Sequence[str], sentences: np.ndarray, question: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """(context words, FEATURES) and (question words, FEATURES)."""
    context_stems, question_stems = stems(context), stems(question)
    index = {stem: number for number, stem in enumerate(dict.fromkeys(question_stems))}
    matched = np.array([index.get(stem, -1) for stem in context_stems])
    asked, hit = np.array([index[stem] for stem in question_stems]), matched >= 0
    sentences = sentences - sentences[0]

    # A question word says more the longer it is and the fewer sentences have it.
    in_sentence = np.zeros((sentences[-1] + 1, len(index)))
    in_sentence[sentences[hit], matched[hit]] = 1
    content = np.array(
        [1.0 if len(stem) > 3 or not stem.isascii() or stem.isdigit() else 0.3 * stem.isalnum() for stem in index]
    )
    worth = content / np.maximum(in_sentence.sum(0), 1)
    overlap = in_sentence @ worth / max(content.sum(), 1)
    weighted = np.where(hit, worth[matched], 0)
    follows = np.zeros((len(index) + 1, len(index) + 1), bool)
    follows[asked[:-1], asked[1:]] = True
    in_pair = follows[matched[:-1], matched[1:]]
    totals, place = np.concatenate([[0], weighted.cumsum()]), np.arange(len(context))
    lower = set(map(str.lower, question))

    features = np.zeros((len(context), FEATURES), np.float32)
    features[:, 0] = hit
    features[:, 1] = [word.lower() in lower for word in context]
    features[:, 2] = weighted
    features[:, 3] = 2 * overlap[sentences]
    features[:, 4] = (overlap / max(overlap.max(), 1e-9))[sentences] ** 2
    features[:, 5] = (overlap == overlap.max())[sentences]
    features[1:, 6], features[:-1, 7] = in_pair, in_pair
    features[:, 8] = (totals[place] - totals[np.maximum(place - 8, 0)]) / 2
    features[:, 9] = (totals[np.minimum(place + 9, len(context))] - totals[place + 1]) / 2
    own = np.zeros((len(question), FEATURES), np.float32)
    own[:, 10] = in_sentence.max(0)[asked]
    own[:, 11] = in_sentence[overlap.argmax()][asked]
    return features, own


def window_priors(windows: Sequence[Sequence[str]], question: Sequence[str]) -> np.ndarray:
    """The log-probability that the answer is in each window of a long context, from the rare words that it shares."""
    if len(windows) == 1:
        return np.zeros(1)
    asked = list(dict.fromkeys(word.lower() for word in question if word.isalnum()))
    holds = np.array([[word in own for word in asked] for own in (set(map(str.lower, w)) for w in windows)], float)
    scores = holds @ np.log((len(windows) + 1) / (holds.sum(0) + 1))
    return np.asarray(scores - np.logaddexp.reduce(scores))
