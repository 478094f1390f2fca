"""The classifier on the native engine, which runs the backbone and its pooling."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from toolkit.io.rows import Record
from toolkit.native.runner import Comparison, NativeBackend
from toolkit.text.tokenizer import Arrays

from .scoring import Classes, ClassifierBackend
from .task import ClassificationTask

# Less is done sooner than a thread has started and filled its cache.
_LEAST_WORDS = 1500


class NativeClassifier(NativeBackend[ClassificationTask], ClassifierBackend):
    head = "pooler"

    def head_arrays(self) -> Arrays:
        return {}

    def pool(self, rows: list[list[str]]) -> tuple[np.ndarray, Classes]:
        classes = Classes(self.weights["classes"], self.weights["margins"])
        pooled = np.empty((len(rows), classes.vectors.shape[1]), np.float32)

        def fill(part: slice) -> list[None]:
            self.engine.run("pool", (rows[part], {"pooled": pooled[part]}))
            return []

        self.in_parts(fill, list(map(len, rows)), _LEAST_WORDS)
        return pooled, classes

    def compare(self, other: Any, records: list[Record]) -> Iterator[Comparison]:
        rows = [self.tokenizer.split_words(record["text"]).words for record in records]
        theirs = other.run("encode", self.tokenizer.by_word(rows))["pooled"]
        yield Comparison("vectors", self.pool(rows)[0], other.array(theirs))
