"""From texts to the spans of each level: windows of words, the network, Viterbi, and each span's probability."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from toolkit.data.batching import by_length
from toolkit.decoding.calibration import calibrated_score
from toolkit.decoding.predictor import Backend
from toolkit.decoding.viterbi import forward_backward, stretch_probabilities, viterbi
from toolkit.io.rows import Record
from toolkit.text.tokenizer import Arrays, Tokenizer

from .nesting import Found
from .schemes import of_level, spans_from_ids
from .terms import Listing, add_listed
from .windows import windows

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


class TaggerBackend(Backend):
    """`terms` holds each row's term tags, for a head that reads them."""

    def tag_texts(self, texts: list[str]) -> list[Any]:
        """Each text's spans by their offsets, for a head that reads no terms."""
        windowed = WindowedTexts(texts, self.tokenizer)
        return windowed.spans(self.tag(windowed.rows, None))

    def predictions(
        self, texts: list[str], found: list[Any], labels: list[str], calibration: list[float], listing: Listing | None
    ) -> list[Record]:
        """The spans as records, with their scores, and with the matches of a term list."""
        predictions = []
        for text, own in zip(texts, found, strict=True):
            spans = []
            for start, end, label, _, probability in own:
                score = calibrated_score(probability, calibration)
                spans.append(
                    {"start": start, "end": end, "label": labels[label], "text": text[start:end], "score": score}
                )
            predictions.append({"spans": spans})
        if listing:
            add_listed(predictions, texts, listing, self.tokenizer.splitter)
        return predictions

    def tag(self, rows: list[list[str]], terms: list[np.ndarray] | None) -> Decoded:
        return self._decode(rows, terms, None)

    def tag_with_uncertainty(
        self, rows: list[list[str]], terms: list[np.ndarray] | None
    ) -> tuple[Decoded, list[np.ndarray]]:
        """Also, for each word, the probability that its likeliest tag is wrong, in the level that is least sure."""
        uncertainties = [np.zeros(len(row)) for row in rows]
        return self._decode(rows, terms, uncertainties), uncertainties

    def encode_words(self, rows: list[list[str]], terms: list[np.ndarray] | None = None) -> Arrays:
        """What the head's `encode` gives for these rows."""
        inputs = self.tokenizer.by_word(rows)
        if terms is not None:
            inputs["terms"] = np.zeros(inputs["mask"].shape, np.int64)
            inputs["terms"][inputs["mask"]] = np.concatenate(terms)
        return self.encode(inputs)

    def _decode(
        self, rows: list[list[str]], terms: list[np.ndarray] | None, uncertainties: list[np.ndarray] | None
    ) -> Decoded:
        lengths = np.array([len(row) for row in rows], np.int64)
        self.look_up(rows)

        def decode_batch(chosen: np.ndarray) -> list[Decoded]:
            numbers = chosen.tolist()
            outputs = self.encode_words([rows[n] for n in numbers], terms and [terms[n] for n in numbers])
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
        parts = [part for of_batch in self.map(decode_batch, batches) for part in of_batch]
        if len(parts) > 1:
            return Decoded(*map(np.concatenate, zip(*parts, strict=True)))
        return parts[0] if parts else _NO_SPANS


def level_scores(outputs: Arrays) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each level's emissions, (B, T, L), and transitions, (L + 1, L + 1)."""
    for level in range(len(outputs) // 2):
        yield outputs[of_level("emissions", level)], outputs[of_level("transitions", level)]


class WindowedTexts:
    """`rows` holds the words of every window of every text."""

    def __init__(self, texts: list[str], tokenizer: Tokenizer) -> None:
        self._words = [tokenizer.split_words(text) for text in texts]
        self._windows = [
            (index, window) for index, text in enumerate(texts) for window in windows(text, self._words[index])
        ]
        self.rows = [self._words[index].words[window.start : window.stop] for index, window in self._windows]

    def spans(self, decoded: Decoded) -> list[list[Found]]:
        """Each text's spans, by level and then by start."""
        order = np.lexsort((decoded.firsts, decoded.rows, decoded.levels))
        columns = (column[order].tolist() for column in decoded)
        found: list[list[Found]] = [[] for _ in self._words]
        for row, first, last, label, level, probability in zip(*columns, strict=True):
            index, window = self._windows[row]
            if not window.own_start <= window.start + first < window.own_stop:
                continue
            spans = found[index]
            start = self._words[index].starts[window.start + first]
            end = self._words[index].ends[window.start + last]
            # Overlapping windows may each see a span at their seam.
            if not spans or spans[-1].level < level or spans[-1].end <= start:
                spans.append(Found(start, end, label, level, probability))
        return found

    def by_word(self, values: list[np.ndarray]) -> list[np.ndarray]:
        """From a number for each word of each row to one for each word of each text."""
        joined = [np.empty(len(words.words)) for words in self._words]
        for (index, window), own in zip(self._windows, values, strict=True):
            owned = slice(window.own_start - window.start, window.own_stop - window.start)
            joined[index][window.own_start : window.own_stop] = own[owned]
        return joined
