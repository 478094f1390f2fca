"""Minimum Bayes risk (Kumar and Byrne 2004): of several likely texts, the safest is the one most like the others."""

from collections import Counter
from collections.abc import Sequence

from toolkit.text.words import scored_words


def agreements(texts: Sequence[str]) -> list[float]:
    """For each text, the sum over all texts of the words that both have, as a share of those that either has."""
    bags = [Counter(scored_words(text)) for text in texts]
    sums = (sum((bag & other).total() / max((bag | other).total(), 1) for other in bags) for bag in bags)
    # Rounded, so that texts with the same words tie.
    return [round(total, 6) for total in sums]
