"""How a made-up question begins: as a labelled one does whose answer is alike, such as "In what year"."""

from collections import Counter
from collections.abc import Sequence
from zlib import crc32

import numpy as np

from toolkit.errors import UserError
from toolkit.text.features import shape
from toolkit.text.vectors import Vectors

from .labelled import Labelled

_LONGEST = 4
_LEAST_USES = 3
# A question word is at least this many times as frequent in questions as in contexts, and in this share of questions.
_QUESTION_WORD_RATIO = 10
_QUESTION_WORD_SHARE = 0.005
_HASHED = 256
_MEANING_WEIGHT = 2.0
_NEAREST = 5

#: A text's words, and where an answer in it starts and stops.
Answer = tuple[Sequence[str], int, int]


class Openings:
    def __init__(self, labelled: Sequence[Labelled], vectors: Vectors | None) -> None:
        self._vectors = vectors
        question_words = _question_words(labelled)
        uses = Counter(tuple(one.question[:length]) for one in labelled for length in range(1, _LONGEST + 1))
        self._openings: list[list[str]] = []
        answers: list[Answer] = []
        for one in labelled:
            opening = _opening(one, uses)
            if question_words.intersection(opening):
                self._openings.append(opening)
                answers.append((one.context, one.first, one.stop))
        if not answers:
            raise UserError(
                '--cloze needs labelled questions with answers that begin alike, as with "Who" or "How many". '
                "Label more, or leave it out."
            )
        self._answers = self._described(answers)
        last = Counter(one.question[-1] for one in labelled).most_common(1)[0][0]
        #: The question mark, if most questions have one.
        self.ending = [] if last.isalnum() else [last]

    def draw(self, answers: Sequence[Answer], random: np.random.Generator) -> list[list[str]]:
        """For each answer, the opening of one of the nearest labelled answers."""
        likeness = self._described(answers) @ self._answers.T
        count = min(_NEAREST, len(self._openings))
        nearest = np.argpartition(-likeness, count - 1, axis=1)[:, :count]
        return [self._openings[own[random.integers(count)]] for own in nearest]

    def _described(self, answers: Sequence[Answer]) -> np.ndarray:
        """Hashed features of each answer's form and place and, with pretrained vectors, what its words mean."""
        hashed = np.zeros((len(answers), _HASHED), np.float32)
        for row, (words, first, stop) in enumerate(answers):
            before = words[first - 1].lower() if first else ""
            features = (before, shape(words[first]), shape(words[stop - 1]), words[stop - 1], min(stop - first, 4))
            for feature in enumerate(features):
                hashed[row, crc32(repr(feature).encode()) % _HASHED] = len(features) ** -0.5
        if self._vectors is None:
            return hashed
        vectors, _ = self._vectors.lookup([word for words, first, stop in answers for word in words[first:stop]])
        starts = np.cumsum([0, *(stop - first for _, first, stop in answers)])[:-1]
        meanings = np.add.reduceat(vectors.astype(np.float32), starts)
        meanings /= np.linalg.norm(meanings, axis=1, keepdims=True) + 1e-6
        return np.concatenate([hashed, _MEANING_WEIGHT * meanings], 1)


def _question_words(labelled: Sequence[Labelled]) -> set[str]:
    asked = Counter(word for one in labelled for word in one.question)
    written = Counter(word for one in labelled for word in one.context)
    least_ratio = _QUESTION_WORD_RATIO * asked.total() / written.total()
    least_uses = _QUESTION_WORD_SHARE * len(labelled)
    return {word for word, uses in asked.items() if uses >= max(least_ratio * written[word], least_uses)}


def _opening(one: Labelled, uses: Counter[tuple[str, ...]]) -> list[str]:
    """The first words, for as long as other questions share them, and up to any name."""
    opening: list[str] = []
    for word in one.question[:-1][:_LONGEST]:
        is_name = bool(opening) and word[0].isupper()
        if is_name or uses[(*opening, word)] < _LEAST_USES:
            break
        opening.append(word)
    return opening
