"""From questions and contexts to windows, and from the windows' scores to answers."""

from collections.abc import Iterator
from functools import lru_cache
from math import exp
from typing import NamedTuple

import numpy as np

from toolkit.data.batching import by_length
from toolkit.decoding.predictor import Backend, Predictor
from toolkit.io.rows import Record
from toolkit.text.tokenizer import Arrays, Tokenizer
from toolkit.text.words import Splitter, Words, split_words

from .matching import Match, match_features, sentence_numbers, window_priors
from .settings import ReaderSettings

QUESTION_WORDS = 100
PREDICTION_TOKENS = 3000


def best_spans(starts: np.ndarray, ends: np.ndarray, longest: int, count: int) -> tuple[np.ndarray, ...]:
    """Of (B, T) log-probabilities: the first word, last word and score of the `count` best spans, each (B, count)."""
    padded = np.pad(ends, ((0, 0), (0, longest - 1)), constant_values=-np.inf)
    ends_by_width = np.lib.stride_tricks.sliding_window_view(padded, longest, 1)  # (B, T, longest)
    scores = (starts[..., None] + ends_by_width).reshape(len(starts), -1)  # (B, T * longest)
    best = scores.argmax(1)[:, None] if count == 1 else np.argsort(-scores, 1, kind="stable")[:, :count]
    firsts, widths = np.divmod(best, longest)
    return firsts, firsts + widths, np.take_along_axis(scores, best, 1)


class Reading(NamedTuple):
    """What the reader found for one question. Its answers' scores are the model's own probabilities.

    `margin` is the best answer's log-odds against no answer.
    """

    answers: list[Record]
    margin: float
    attention: Record | None


class _Span(NamedTuple):
    score: float
    start: int
    end: int
    margin: float
    window: Record


@lru_cache(maxsize=2)
def split_context(context: str, splitter: Splitter) -> tuple[Words, np.ndarray]:
    """The words, and each one's sentence. Questions on one context usually follow each other."""
    words = split_words(context, splitter)
    return words, sentence_numbers(context, words)


def window_bounds(words: int, size: int) -> list[tuple[int, int]]:
    starts = range(0, max(words - size // 4, 1), size - size // 4)
    return [(start, min(start + size, words)) for start in starts] if words else []


def window_arrays(windows: list[Record], tokenizer: Tokenizer, rounded: bool = False) -> Arrays:
    """The head's input, from each window's `words`, `sentences` and `question`."""
    arrays = tokenizer.by_word([window["words"] for window in windows], rounded)
    questions = tokenizer.by_word([window["question"] for window in windows], rounded)
    arrays |= {f"question_{name}": array for name, array in questions.items()}
    pairs = [match_features(one["words"], np.asarray(one["sentences"]), one["question"]) for one in windows]
    for side, prefix in enumerate(("", "question_")):
        arrays[prefix + "matches"] = np.zeros((*arrays[prefix + "mask"].shape, len(Match)), np.float32)
        arrays[prefix + "matches"][arrays[prefix + "mask"]] = np.concatenate([pair[side] for pair in pairs])
    return arrays


class ReaderBackend(Backend):
    def encode_windows(self, windows: list[Record], with_attention: bool) -> Arrays:
        """What the head's `encode` gives for these. Its `attention` may be left out unless it is asked for."""
        return self.encode(window_arrays(windows, self.tokenizer))


def _windows(record: Record, size: int, splitter: Splitter) -> Iterator[Record]:
    words, sentences = split_context(record["context"], splitter)
    question = split_words(record["question"], splitter).words
    if not (question and words.words):
        return
    parts = [slice(*bounds) for bounds in window_bounds(len(words.words), size)]
    priors = window_priors([words.words[part] for part in parts], question[:QUESTION_WORDS])
    for part, prior in zip(parts, priors, strict=True):
        seen = {"words": words.words[part], "sentences": sentences[part], "question": question[:QUESTION_WORDS]}
        yield seen | {"starts": words.starts[part], "ends": words.ends[part], "prior": prior}


def read(
    records: list[Record], predictor: Predictor[ReaderBackend], settings: ReaderSettings, n_best: int = 1
) -> list[Reading]:
    owned = [
        (index, window)
        for index, record in enumerate(records)
        for window in _windows(record, settings.window, predictor.tokenizer.splitter)
    ]
    predictor.backend.look_up(window[side] for _, window in owned for side in ("words", "question"))
    batches = list(by_length([len(window["words"]) for _, window in owned], PREDICTION_TOKENS))
    count = 1 if n_best == 1 else 4 * n_best  # some will spell the same text

    def spans_of(batch: np.ndarray) -> list[list[_Span]]:
        return list(_window_spans([owned[number][1] for number in batch], predictor, settings.longest_answer, count))

    found: list[list[_Span]] = [[] for _ in records]
    for batch, of_batch in zip(batches, predictor.backend.map(spans_of, batches), strict=True):
        for number, spans in zip(batch, of_batch, strict=True):
            found[owned[number][0]] += spans
    return [_reading(record["context"], spans, n_best) for record, spans in zip(records, found, strict=True)]


def _window_spans(
    windows: list[Record], predictor: Predictor[ReaderBackend], longest: int, count: int
) -> Iterator[list[_Span]]:
    outputs = predictor.backend.encode_windows(windows, predictor.explain)
    scores = outputs["scores"]
    best = best_spans(scores[:, 0, 1:], scores[:, 1, 1:], longest, count)
    nothing = scores[:, :, 0].sum(1).tolist()
    for row, window in enumerate(windows):
        if predictor.explain:
            window["attention"] = outputs["attention"][row, : len(window["words"]), : len(window["question"])]
        yield [
            _Span(score + window["prior"], window["starts"][first], window["ends"][last], score - nothing[row], window)
            for first, last, score in zip(*(column[row].tolist() for column in best), strict=True)
            if last < len(window["words"])
        ]


def _reading(context: str, spans: list[_Span], n_best: int) -> Reading:
    if not spans:
        return Reading([], -np.inf, None)
    spans.sort(key=lambda span: (-span.score, span.start, span.end))
    answers: dict[str, Record] = {}
    for score, start, end, _, _ in spans:
        text = context[start:end]
        answers.setdefault(text.casefold(), {"start": start, "end": end, "text": text, "score": exp(score)})
        if len(answers) == n_best:
            break
    window = spans[0].window
    attention = None
    if "attention" in window:
        attention = {
            "question": window["question"],
            "words": [list(pair) for pair in zip(window["starts"], window["ends"], strict=True)],
            "weights": window["attention"].T.astype(float).round(3).tolist(),
        }
    return Reading(list(answers.values()), spans[0].margin, attention)
