"""From rows of words to the spans of each level: the network, then Viterbi, then each span's probability."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from toolkit.data.batching import by_length
from toolkit.decoding.predictor import Predictor
from toolkit.decoding.viterbi import forward_backward, stretch_probabilities, viterbi
from toolkit.text.tokenizer import Arrays

from .schemes import of_level, spans_from_ids

PREDICTION_TOKENS = 2048


class Decoded(NamedTuple):
    """One entry for each span. `lasts` are inclusive."""

    rows: np.ndarray
    firsts: np.ndarray
    lasts: np.ndarray
    labels: np.ndarray
    levels: np.ndarray
    probabilities: np.ndarray


_NO_SPANS = Decoded(*[np.empty(0, np.int64)] * 5, np.empty(0))  # type: ignore[call-arg]


def decode_rows(rows: list[list[str]], terms: list[np.ndarray] | None, predictor: Predictor) -> Decoded:
    """`terms` holds each row's term tags, for a head that reads them. A runner may do all of this by itself."""
    if tag := getattr(predictor.runner, "tag", None):
        return tag(rows, terms)
    return _decode(rows, terms, predictor, None)


def decode_with_uncertainty(
    rows: list[list[str]], terms: list[np.ndarray] | None, predictor: Predictor
) -> tuple[Decoded, list[np.ndarray]]:
    """Also, for each word, the probability that its likeliest tag is wrong, in the level that is least sure."""
    uncertainties = [np.zeros(len(row)) for row in rows]
    return _decode(rows, terms, predictor, uncertainties), uncertainties


def _decode(
    rows: list[list[str]], terms: list[np.ndarray] | None, predictor: Predictor, uncertainties: list[np.ndarray] | None
) -> Decoded:
    lengths = np.array([len(row) for row in rows], np.int64)
    encode = getattr(predictor.runner, "encode_words", None)
    if encode is None:
        predictor.tokenizer.learn_words(rows)
        encode = partial(encode_words, predictor)

    def decode_batch(chosen: np.ndarray) -> list[Decoded]:
        numbers = chosen.tolist()
        outputs = encode([rows[number] for number in numbers], terms and [terms[number] for number in numbers])
        parts = []
        for level, (emissions, transitions) in enumerate(level_scores(outputs)):
            tags = viterbi(emissions, transitions, lengths[chosen])  # (B, T)
            owners, firsts, lasts, labels = spans_from_ids(tags)
            if not len(owners) and uncertainties is None:
                continue
            lattice = forward_backward(emissions, transitions, lengths[chosen])
            probabilities = stretch_probabilities(lattice, transitions, tags, owners, firsts, lasts)
            parts.append(Decoded(chosen[owners], firsts, lasts, labels, np.full(len(owners), level), probabilities))
            if uncertainties is not None:
                doubts = 1 - (lattice.forward * lattice.backward).max(1).T  # (B, T)
                for number, own in zip(numbers, doubts, strict=True):
                    np.maximum(uncertainties[number], own[: lengths[number]], out=uncertainties[number])
        return parts

    batches = list(by_length(lengths, PREDICTION_TOKENS))
    parts = [part for of_batch in predictor.runner.map(decode_batch, batches) for part in of_batch]
    if len(parts) > 1:
        return Decoded(*map(np.concatenate, zip(*parts, strict=True)))
    return parts[0] if parts else _NO_SPANS


def encode_words(predictor: Predictor, rows: list[list[str]], terms: list[np.ndarray] | None) -> Arrays:
    inputs = predictor.tokenizer.by_word(rows)
    if terms is not None:
        inputs["terms"] = np.zeros(inputs["mask"].shape, np.int64)
        inputs["terms"][inputs["mask"]] = np.concatenate(terms)
    return predictor.encode(inputs)


def level_scores(outputs: Arrays) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each level's emissions, (B, T, L), and transitions, (L + 1, L + 1)."""
    for level in range(len(outputs) // 2):
        yield outputs[of_level("emissions", level)], outputs[of_level("transitions", level)]
