"""How well each shipped backbone's word table covers a text."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from toolkit.model.folder import BACKBONES, SHIPPED, ModelFolder
from toolkit.model.loading import load
from toolkit.model.model import Model
from toolkit.text.tokenizer import Tokenizer

_TEXTS = 500
_CHARACTERS = 2000


def shipped_coverage(texts: Sequence[str]) -> dict[str, float]:
    """By the backbone's name, the best first."""
    found = {name: coverage(ModelFolder(SHIPPED / name).tokenizer(), texts) for name in BACKBONES}
    return dict(sorted(found.items(), key=lambda entry: -entry[1]))


def sentence_encoder(texts: Sequence[str]) -> Model:
    """The shipped backbone that covers these texts best."""
    return load(SHIPPED / next(iter(shipped_coverage(texts[:_TEXTS]))))


def coverage(tokenizer: Tokenizer, texts: Iterable[str]) -> float:
    """A word counts in full if it is a row of the table, and as a share if it is several. Only letters tell."""
    words = (word for text in texts for word in tokenizer.split_words(text[:_CHARACTERS]).words)
    counts = Counter(word for word in words if word[0].isalpha())
    if not counts:
        return 0.0
    vectors, pieces = tokenizer.vectors[0].lookup(list(counts))
    return float(np.average(vectors.any(1) / np.maximum(pieces, 1), weights=list(counts.values())))
