"""Questions over documents: retrieve a few passages, and read each (Chen et al. 2017)."""

from math import exp

import numpy as np

from toolkit.data.retrieval import Documents, Excerpt
from toolkit.decoding.predictor import Predictor
from toolkit.io.rows import Record

from .reading import Reading, read
from .settings import QaSettings

# What a point of BM25 adds to a passage's log-probability of holding the answer.
RETRIEVAL_WEIGHT = 0.5
# A passage this much less likely than the best isn't read.
_UNLIKELY = 6.0
_QUESTIONS_AT_ONCE = 256


def read_from(documents: Documents, questions: list[str], predictor: Predictor, settings: QaSettings) -> list[Reading]:
    n_best = settings.answers.n_best
    readings = []
    for start in range(0, len(questions), _QUESTIONS_AT_ONCE):
        batch = questions[start : start + _QUESTIONS_AT_ONCE]
        retrieved = [_retrieved(documents, question, settings.answers.passages) for question in batch]
        records = [
            {"question": question, "context": excerpt.text}
            for question, own in zip(batch, retrieved, strict=True)
            for excerpt, _ in own
        ]
        found = iter(read(records, predictor, settings.reader, n_best))
        readings += [_merged([(excerpt, prior, next(found)) for excerpt, prior in own], n_best) for own in retrieved]
    return readings


def _retrieved(documents: Documents, question: str, count: int) -> list[tuple[Excerpt, float]]:
    """The passages worth reading, each with the log-probability that it is the one with the answer."""
    found = documents.search(question, count)
    scores = RETRIEVAL_WEIGHT * np.array([score for _, score in found])
    priors = scores - np.logaddexp.reduce(scores)
    pairs = zip(found, priors.tolist(), strict=True)
    return [(excerpt, prior) for (excerpt, _), prior in pairs if prior > priors[0] - _UNLIKELY]


def _merged(passages: list[tuple[Excerpt, float, Reading]], n_best: int) -> Reading:
    """The best answers of all passages. The margin and the attention are those of the best one's passage."""
    candidates = [
        (_placed(answer, excerpt, prior), excerpt, reading)
        for excerpt, prior, reading in passages
        for answer in reading.answers
    ]
    if not candidates:
        return Reading([], -np.inf, None)
    candidates.sort(key=lambda candidate: -candidate[0]["score"])
    answers: dict[str, Record] = {}
    for answer, _, _ in candidates:
        answers.setdefault(answer["text"].casefold(), answer)
    _, excerpt, reading = candidates[0]
    attention = reading.attention and reading.attention | {"context": excerpt.text, "offset": excerpt.offset}
    return Reading(list(answers.values())[:n_best], reading.margin, attention)


def _placed(answer: Record, excerpt: Excerpt, prior: float) -> Record:
    return answer | {
        "start": answer["start"] + excerpt.offset,
        "end": answer["end"] + excerpt.offset,
        "score": answer["score"] * exp(prior),
        "file": excerpt.file,
        "passage": excerpt.text,
    }
