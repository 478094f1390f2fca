"""How the reader learns from a teacher's probabilities of starts and ends."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import inf, log
from typing import Any

import numpy as np
import torch

from toolkit.config.groups import TeachingSettings
from toolkit.data.rows import Record, Report
from toolkit.teaching.contract import (
    TAUGHT,
    Lesson,
    ModelTeacher,
    Teacher,
    Teaching,
    TrainableTeacher,
    has_architecture,
)
from toolkit.text.offsets import covering
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.vectors import Vectors

from .cloze.questions import ClozeWriter
from .hub_teacher import HubReader
from .lessons import CANDIDATES, decided, lesson_of
from .reading import read, split_context
from .task import QaTask

_TINY = 1e-300


class ReaderTeacher(ModelTeacher):
    task: QaTask

    def lessons(self, inputs: list[Record]) -> list[Lesson]:
        threshold = self.task.state.threshold
        lessons = []
        for record, reading in zip(
            inputs, read(inputs, self.predictor, self.task.settings.reader, CANDIDATES), strict=True
        ):
            spans = {(one["start"], one["end"]): log(one["score"] + _TINY) for one in reading.answers}
            declined = -inf if threshold is None or not spans else max(spans.values()) - reading.margin + threshold
            lessons.append(lesson_of(record["context"], spans, declined, self.temperature))
        return lessons


class QaTeaching(Teaching[QaTask]):
    model_teacher = ReaderTeacher
    example = "deepset/roberta-base-squad2"
    can_fine_tune = True

    def does_task(self, config: Any) -> bool:
        return has_architecture(config, "ForQuestionAnswering")

    def hub_teacher(self, name: str, settings: TeachingSettings, device: torch.device) -> Teacher:
        return HubReader(name, settings, device)

    def trainable_teacher(self, name: str, settings: TeachingSettings, device: torch.device) -> TrainableTeacher:
        return HubReader(name, settings, device)

    def combined(self, given: Record, lessons: Sequence[Lesson], labels: Sequence[set[str]]) -> Lesson:
        means: dict[tuple[int, int], float] = defaultdict(float)
        for lesson in lessons:
            for start, end, probability in lesson["candidates"]:
                means[start, end] += probability / len(lessons)
        return decided(given["context"], means)

    def conventions(self, labelled: Iterator[Record]) -> dict[str, Any]:
        answered = {bool(record["answers"]) for record in labelled}
        return {"always_answers": answered == {True}}

    def conformed(self, given: Record, lesson: Lesson, conventions: dict[str, Any]) -> Lesson:
        """Where every labelled question has an answer, so has every other."""
        if not (conventions["always_answers"] and lesson.get("candidates")):
            return lesson
        total = sum(probability + _TINY for _, _, probability in lesson["candidates"])
        return decided(
            given["context"], {(start, end): (own + _TINY) / total for start, end, own in lesson["candidates"]}
        )

    def cloze(
        self, paragraphs: Iterable[str], labelled: Iterable[Record], vectors: Vectors | None, seed: int
    ) -> Iterator[Record]:
        return ClozeWriter(labelled, vectors, seed).records(paragraphs)

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterator[tuple[Record, int]]:
        """A window that holds the teacher's answer also gets its other candidates, with 0 for "no answer"."""
        if record[TAUGHT] is None:
            yield from self.task.examples(record, tokenizer, report)
            return
        words, _ = split_context(record["context"], tokenizer.splitter)
        spans = [(*covering(words, start, end), probability) for start, end, probability in record[TAUGHT]]
        declined = max(1 - sum(probability for _, _, probability in spans), 0)
        for example, length in self.task.examples(record, tokenizer, report):
            if example["answer"][0]:
                shift = spans[0][0] + 1 - example["answer"][0]
                inside = [
                    [first + 1 - shift, stop - shift, own]
                    for first, stop, own in spans
                    if shift <= first < stop <= shift + length
                ]
                example["candidates"] = [*inside, [0, 0, declined]]
            yield example, length


def answer_probabilities(examples: Sequence[Record], answers: np.ndarray, words: int) -> np.ndarray:
    """(B, 2, 1 + T). `answers` are the batch's own, where a question may have been swapped for one with none."""
    probabilities = np.zeros((len(examples), 2, 1 + words), np.float32)
    for row, (example, answer) in enumerate(zip(examples, answers.tolist(), strict=True)):
        is_soft = "candidates" in example and answer[0]
        for start, end, probability in example["candidates"] if is_soft else [[*answer, 1]]:
            probabilities[row, [0, 1], [start, end]] += probability
    return probabilities / probabilities.sum(2, keepdims=True)
