"""A reader's lesson: `{"answers": [...], "candidates": [[start, end, probability], ...]}`, the likeliest first.

What the candidates leave of 1 is the probability that there is no answer.
"""

from collections.abc import Mapping

import numpy as np

from toolkit.teaching.contract import Lesson

CANDIDATES = 8


def lesson_of(context: str, spans: Mapping[tuple[int, int], float], declined: float, temperature: float) -> Lesson:
    """From scores in log space: of each span, and of "no answer"."""
    ranked = sorted(spans, key=lambda span: -spans[span])[:CANDIDATES]
    if not ranked:
        return decided(context, {})
    scores = np.array([*(spans[span] for span in ranked), declined]) / temperature
    weights = np.exp(scores - scores.max())
    # Unrounded, since a student that must always answer scales them up again, however small they are.
    return decided(context, dict(zip(ranked, (weights / weights.sum()).tolist(), strict=False)))


def decided(context: str, probabilities: Mapping[tuple[int, int], float]) -> Lesson:
    ranked = sorted(probabilities, key=lambda span: -probabilities[span])[:CANDIDATES]
    answers = [
        {"start": start, "end": end, "text": context[start:end]}
        for start, end in ranked[:1]
        if probabilities[start, end] >= 1 - sum(probabilities.values())
    ]
    return {"answers": answers, "candidates": [[*span, float(f"{probabilities[span]:.4g}")] for span in ranked]}
