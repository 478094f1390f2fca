"""The reader on the native engine, which looks its words up itself."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from toolkit.io.rows import Record
from toolkit.native.runner import Comparison, NativeBackend, floats, padded
from toolkit.text.padding import length_mask
from toolkit.text.tokenizer import Arrays

from .matching import match_features
from .reading import ReaderBackend, split_context, window_arrays
from .task import QaTask


class NativeReader(NativeBackend[QaTask], ReaderBackend):
    head = "reader"

    def head_arrays(self) -> Arrays:
        return {"spelling": floats([(1 - self.task.settings.reader.hide_spelling) ** 0.5])}

    def encode_windows(self, windows: list[Record], with_attention: bool) -> Arrays:
        contexts = [window["words"] for window in windows]
        questions = [window["question"] for window in windows]
        pairs = [match_features(one["words"], np.asarray(one["sentences"]), one["question"]) for one in windows]
        mask = length_mask([len(words) for words in contexts])
        arrays = {
            "matches": np.concatenate([of_context for of_context, _ in pairs]),
            "question_matches": np.concatenate([of_question for _, of_question in pairs]),
            "scores": np.empty((mask.sum(), 2), np.float32),
            "no_answer": np.empty((len(windows), 2), np.float32),
            "affinity": np.zeros((mask.sum(), max(map(len, questions))), np.float32),
        }
        self.engine.run("read", (contexts, questions, arrays))

        scores = np.concatenate([arrays["no_answer"][:, None], padded(arrays["scores"], mask, -np.inf)], 1)
        outputs = {"scores": _log_softmax(scores.transpose(0, 2, 1).copy(), 2)}  # (B, 2, 1 + T)
        if with_attention:
            outputs["attention"] = np.exp(_log_softmax(padded(arrays["affinity"], mask, -np.inf), 1))  # (B, T, Q)
        return outputs

    def compare(self, other: Any, records: list[Record]) -> Iterator[Comparison]:
        size = self.task.settings.reader.window
        windows = []
        for record in records:
            context, sentences = split_context(record["context"], self.tokenizer.splitter)
            question = self.tokenizer.split_words(record["question"]).words
            windows.append({"words": context.words[:size], "sentences": sentences[:size], "question": question})
        inputs = window_arrays(windows, self.tokenizer)
        ours = self.encode_windows(windows, with_attention=True)
        theirs = {name: other.array(result) for name, result in other.run("encode", inputs).items()}
        scored = np.isfinite(ours["scores"])
        yield Comparison("scores", ours["scores"][scored], theirs["scores"][scored])
        pairs = inputs["mask"][..., None] & inputs["question_mask"][:, None]
        yield Comparison("attention", ours["attention"][pairs], theirs["attention"][pairs])


def _log_softmax(scores: np.ndarray, axis: int) -> np.ndarray:
    """Its sums run in order, so that a batch's padding can't change how they round."""
    scores = scores - scores.max(axis, keepdims=True)
    return np.asarray(scores - np.log(np.exp(scores).cumsum(axis).take([-1], axis)))
