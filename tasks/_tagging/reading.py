"""Texts as the rows that the network reads, and its results for those rows put back in their texts."""

import numpy as np

from toolkit.text.tokenizer import Tokenizer

from .decoding import Decoded
from .nesting import Found
from .windows import windows


class WindowedTexts:
    """`rows` holds the words of every window of every text."""

    def __init__(self, texts: list[str], tokenizer: Tokenizer) -> None:
        self._words = [tokenizer.split_words(text) for text in texts]
        self._windows = [
            (index, window) for index, text in enumerate(texts) for window in windows(text, self._words[index])
        ]
        self.rows = [self._words[index].words[window.start : window.stop] for index, window in self._windows]

    def spans(self, decoded: Decoded) -> list[list[Found]]:
        """Each text's spans, by level and then by start."""
        order = np.lexsort((decoded.firsts, decoded.rows, decoded.levels))
        columns = (column[order].tolist() for column in decoded)
        found: list[list[Found]] = [[] for _ in self._words]
        for row, first, last, label, level, probability in zip(*columns, strict=True):
            index, window = self._windows[row]
            if not window.own_start <= window.start + first < window.own_stop:
                continue
            spans = found[index]
            start = self._words[index].starts[window.start + first]
            end = self._words[index].ends[window.start + last]
            # Overlapping windows may each see a span at their seam.
            if not spans or spans[-1].level < level or spans[-1].end <= start:
                spans.append(Found(start, end, label, level, probability))
        return found

    def by_word(self, values: list[np.ndarray]) -> list[np.ndarray]:
        """From a number for each word of each row to one for each word of each text."""
        joined = [np.empty(len(words.words)) for words in self._words]
        for (index, window), own in zip(self._windows, values, strict=True):
            owned = slice(window.own_start - window.start, window.own_stop - window.start)
            joined[index][window.own_start : window.own_stop] = own[owned]
        return joined
