"""The teacher's two passes: over the raw text, and over the records that it is scored on."""

from collections.abc import Iterable, Iterator
from random import Random
from typing import Any

import numpy as np

from toolkit.data.rows import Record
from toolkit.data.store import Store
from toolkit.task import Task
from toolkit.teaching.contract import Teacher
from toolkit.training.stage import Stage
from toolkit.training.teachers.lesson_cache import LessonCache


def _chunks(records: Iterable[Record], task: Task, characters: int) -> Iterator[list[Record]]:
    chunk: list[Record] = []
    size = 0
    for record in records:
        chunk.append(record)
        size += sum(len(str(record[name])) for name in task.inputs)
        if size >= characters:
            yield chunk
            chunk = []
            size = 0
    if chunk:
        yield chunk


def label_text(teacher: Teacher, task: Task, raw: Store, cache: LessonCache, seconds: float | None) -> int:
    """Adds to the cache for at most about `seconds`, and returns how many lessons it then holds."""
    first = cache.count()
    left = raw.select(np.arange(first, len(raw)))
    done = 0
    with Stage("labelling", seconds) as stage:
        for chunk in _chunks(left, task, teacher.chunk_characters):
            cache.add(teacher.lessons(chunk))
            done += len(chunk)
            cache.note("speed", done / max(stage.elapsed, 1e-6))
            if stage.advance(done / len(left)) >= 1:
                break
    return first + done


def score_teacher(teacher: Teacher, task: Task, gold: list[Record], seconds: float) -> dict[str, Any]:
    """Its `scores` and `speed`, on the `rows` of the records that it got through in about `seconds`."""
    numbered = (record | {"__row__": row} for row, record in enumerate(gold))
    chunks = list(_chunks(numbered, task, teacher.chunk_characters))
    Random(0).shuffle(chunks)  # whole chunks, since a tagger reads a sentence with its document
    predicted: dict[int, Record] = {}
    with Stage("scoring the teacher", seconds) as stage:
        for chunk in chunks:
            rows = [record["__row__"] for record in chunk]
            inputs = [task.input(gold[row]) for row in rows]
            for row, given, prediction in zip(rows, inputs, teacher.predict(inputs), strict=True):
                predicted[row] = given | prediction
            if stage.advance(len(predicted) / len(gold)) >= 1:
                break
        speed = len(predicted) / max(stage.elapsed, 1e-6)
    rows = sorted(predicted)
    scores = task.score([predicted[row] for row in rows], [gold[row] for row in rows])
    return {"scores": scores, "speed": speed, "rows": rows}
