"""One vector for each text."""

from collections.abc import Callable, Iterable

import numpy as np

from toolkit.data.batching import by_length
from toolkit.io.rows import Record, chunks
from toolkit.text.tokenizer import Tokenizer

#: From rows of words to the backbone's pooled vectors, (B, W).
Pool = Callable[[list[list[str]]], np.ndarray]

# Attention costs the square of a text's length, so a longer one is read in windows.
WINDOW_WORDS = 512
_BATCH_TOKENS = 4096


def embed(records: Iterable[Record], tokenizer: Tokenizer, pool: Pool) -> np.ndarray:
    """(N, W). A long text's vector is the mean of its windows', weighted by their words. An empty text's is zero."""
    width = pool([["."]]).shape[1]
    parts = [_embed_chunk(chunk, tokenizer, pool, width) for chunk in chunks(records)]
    return np.concatenate([np.zeros((0, width), np.float32), *parts])


def _embed_chunk(records: list[Record], tokenizer: Tokenizer, pool: Pool, width: int) -> np.ndarray:
    windows = []
    owners = []
    shares = []
    for index, record in enumerate(records):
        words = tokenizer.split_words(record["text"]).words
        for start in range(0, len(words), WINDOW_WORDS):
            windows.append(words[start : start + WINDOW_WORDS])
            owners.append(index)
            shares.append(len(windows[-1]) / len(words))
    pooled = np.zeros((len(windows), width), np.float32)
    for batch in by_length([len(window) for window in windows], _BATCH_TOKENS):
        pooled[batch] = pool([windows[number] for number in batch])
    vectors = np.zeros((len(records), width), np.float32)
    np.add.at(vectors, np.array(owners, int), pooled * np.array(shares, np.float32)[:, None])
    return vectors
