"""Which spans of a sentence look like answers, by naive Bayes on the labelled ones."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from toolkit.text.features import shape

from .labelled import Labelled

_LONGEST = 8
# A text's commonest words are its function words and punctuation, in any language.
_COMMON_WORDS = 120
_SHAPES = 20
_EDGE = 0
_OTHER = 1
# As many sightings of a pair of classes count as much as what the two classes say apart.
_SMOOTHING = 30


class AnswerPrior:
    """A span's score is the sum of log-odds: of its start, its end, its length and the words inside it.

    A word's class is the word itself if it is common, and else its shape.
    """

    def __init__(self, labelled: Sequence[Labelled]) -> None:
        counts = Counter(word for one in labelled for word in one.context)
        self._common = {word: 2 + rank for rank, (word, _) in enumerate(counts.most_common(_COMMON_WORDS))}
        self._function_words = set(map(str.lower, self._common))
        shapes = Counter(map(shape, counts)).most_common(_SHAPES)
        self._shapes = {own: 2 + _COMMON_WORDS + rank for rank, (own, _) in enumerate(shapes)}
        self._class_of: dict[str, int] = {}

        # Count the pairs of classes at every gap between words, and at the gaps where an answer starts or ends.
        size = 2 + _COMMON_WORDS + _SHAPES
        gaps, starts, ends = np.zeros((3, size, size))
        inside = np.zeros(size)
        lengths = np.ones(_LONGEST)
        for one in labelled:
            classes = self._classes(one.context)
            np.add.at(gaps, (classes[:-1], classes[1:]), 1)
            if one.stop - one.first <= _LONGEST:
                starts[classes[one.first], classes[one.first + 1]] += 1
                ends[classes[one.stop], classes[one.stop + 1]] += 1
                np.add.at(inside, classes[one.first + 2 : one.stop], 1)
                lengths[one.stop - one.first - 1] += 1
        self._start = _pair_odds(starts, gaps)
        self._end = _pair_odds(ends, gaps)
        self._inside = np.log(_lift(inside, gaps.sum(0)))
        self._length = np.log(lengths / lengths.sum())

    def is_content(self, word: str) -> bool:
        return word[0].isalnum() and word.lower() not in self._function_words

    def _classes(self, words: Sequence[str]) -> np.ndarray:
        """With the edge of the text at both ends."""
        for word in set(words).difference(self._class_of):
            self._class_of[word] = self._common.get(word) or self._shapes.get(shape(word), _OTHER)
        return np.array([_EDGE, *map(self._class_of.__getitem__, words), _EDGE])

    def scores(self, words: Sequence[str]) -> np.ndarray:
        """(words, lengths): of the span that starts at each word, from one word long."""
        classes = self._classes(words)
        firsts = np.arange(len(words))[:, None]
        stops = firsts + np.arange(1, _LONGEST + 1)
        fits = stops <= len(words)
        stops = np.minimum(stops, len(words))
        running = self._inside[classes].cumsum()
        inside = running[np.maximum(stops - 1, firsts + 1)] - running[firsts + 1]
        starts = self._start[classes[firsts], classes[firsts + 1]]
        ends = self._end[classes[stops], classes[stops + 1]]
        return np.where(fits, starts + ends + inside + self._length, -np.inf)

    def draw(self, words: Sequence[str], count: int, random: np.random.Generator) -> list[tuple[int, int]]:
        """Up to `count` distinct spans, by the Gumbel trick. Each has a content word."""
        scores = self.scores(words)
        noisy = (scores + random.gumbel(size=scores.shape)).ravel()
        drawn = [divmod(int(place), _LONGEST) for place in np.argsort(-noisy)[:count] if noisy[place] > -np.inf]
        spans = [(first, first + extra + 1) for first, extra in drawn]
        return [(first, stop) for first, stop in spans if any(map(self.is_content, words[first:stop]))]


def _lift(chosen: np.ndarray, everywhere: np.ndarray) -> np.ndarray:
    """How many times as often as by chance each class is chosen."""
    by_chance = everywhere * chosen.sum() / everywhere.sum()
    return np.asarray((chosen + 0.5) / (by_chance + 0.5))


def _pair_odds(chosen: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    rate = (chosen.sum() + 1) / gaps.sum()
    apart = rate * np.outer(_lift(chosen.sum(1), gaps.sum(1)), _lift(chosen.sum(0), gaps.sum(0)))
    return np.asarray(np.log((chosen + _SMOOTHING * np.minimum(apart, 1)) / (gaps + _SMOOTHING) / rate))
