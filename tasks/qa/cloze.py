"""`--cloze`: questions that are made up from plain text, in the manner of the labelled ones."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple
from zlib import crc32

import numpy as np

from toolkit.errors import UserError
from toolkit.io.rows import Record
from toolkit.text.features import shape
from toolkit.text.offsets import covering
from toolkit.text.segmentation import segment_sentences
from toolkit.text.vectors import Vectors
from toolkit.text.words import Words, split_words

from .matching import stems

# A labelled question, in words.


class Labelled(NamedTuple):
    """The answer is `context[first:stop]`."""

    question: list[str]
    context: list[str]
    first: int
    stop: int


def answered(records: Iterable[Record]) -> Iterator[Labelled]:
    for record in records:
        for answer in record["answers"][:1]:
            context = split_words(record["context"])
            first, stop = covering(context, answer["start"], answer["end"])
            if first < stop:
                yield Labelled(split_words(record["question"]).words, context.words, first, stop)


# Which spans of a sentence look like answers, by naive Bayes on the labelled ones.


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


# How a made-up question begins: as a labelled one does whose answer is alike, such as "In what year".


_LONGEST_OPENING = 4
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
        uses = Counter(tuple(one.question[:length]) for one in labelled for length in range(1, _LONGEST_OPENING + 1))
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
    for word in one.question[:-1][:_LONGEST_OPENING]:
        is_name = bool(opening) and word[0].isupper()
        if is_name or uses[(*opening, word)] < _LEAST_USES:
            break
        opening.append(word)
    return opening


# Takes a span of a passage as the answer, and words a question from a sentence that has the span.
#
# Where it can, that is another sentence nearby which says something alike, so that the question isn't a copy of its
# context (Fabbri et al. 2020). Otherwise it is the answer's own sentence, with words dropped and moved.


# Short passages teach as much as long ones, and are read sooner.
_PASSAGE_WORDS = 45
_SHORTEST_REST = 180  # characters
_SENTENCE_WORDS = range(6, 80)
# Passages that are searched together for sentences that are alike.
_NEARBY = 500
_SPANS_TRIED = 8
_QUESTIONS = 3
_MOST_FROM_OTHERS = 2
_LEAST_SHARED = 2
# A question's words come from this near its answer.
_REACH = 12
_DROPPED = {"own": 0.35, "other": 0.1}
_MOST_WORDS = 12


class _Passage(NamedTuple):
    paragraph: int
    text: str
    sentences: list[tuple[int, int]]


class _Sentence(NamedTuple):
    """The offsets of `words` are in the text of its passage."""

    passage: int
    words: Words
    content: set[str]


class _Span(NamedTuple):
    sentence: _Sentence
    first: int
    stop: int

    @property
    def words(self) -> list[str]:
        return self.sentence.words.words[self.first : self.stop]


class ClozeWriter:
    def __init__(self, labelled: Iterable[Record], vectors: Vectors | None, seed: int) -> None:
        questions = list(answered(labelled))
        self._openings = Openings(questions, vectors)
        self._prior = AnswerPrior(questions)
        self._random = np.random.default_rng(seed)

    def records(self, paragraphs: Iterable[str]) -> Iterator[tuple[int, Record]]:
        """Each with the number of its paragraph."""
        remaining = (passage for number, paragraph in enumerate(paragraphs) for passage in _passages(number, paragraph))
        while nearby := list(islice(remaining, _NEARBY)):
            yield from self._from_nearby(nearby)

    def _from_nearby(self, passages: list[_Passage]) -> Iterator[tuple[int, Record]]:
        sentences = [list(self._sentences(number, passage)) for number, passage in enumerate(passages)]
        holders: dict[str, list[_Sentence]] = defaultdict(list)
        for own in sentences:
            for sentence in own:
                for word in set(sentence.words.words):
                    holders[word].append(sentence)
        pairs = [pair for own in sentences for pair in self._answers_with_sources(own, holders)]
        if not pairs:
            return
        answers = [(answer.sentence.words.words, answer.first, answer.stop) for answer, _ in pairs]
        for (answer, source), opening in zip(pairs, self._openings.draw(answers, self._random), strict=True):
            body = self._body(source, _DROPPED["own" if source is answer else "other"])
            if sum(map(self._prior.is_content, body)) < _LEAST_SHARED:
                continue
            paragraph, context, _ = passages[answer.sentence.passage]
            start = answer.sentence.words.starts[answer.first]
            end = answer.sentence.words.ends[answer.stop - 1]
            yield (
                paragraph,
                {
                    "context": context,
                    "question": " ".join(opening + body + self._openings.ending),
                    "answers": [{"start": start, "end": end, "text": context[start:end]}],
                },
            )

    def _sentences(self, number: int, passage: _Passage) -> Iterator[_Sentence]:
        for start, end in passage.sentences:
            words, starts, ends = split_words(passage.text[start:end])
            if len(words) in _SENTENCE_WORDS:
                placed = Words(words, [start + own for own in starts], [start + own for own in ends])
                yield _Sentence(number, placed, set(stems(list(filter(self._prior.is_content, words)))))

    def _answers_with_sources(
        self, sentences: list[_Sentence], holders: dict[str, list[_Sentence]]
    ) -> list[tuple[_Span, _Span]]:
        """One passage's answers, each with the place that its question is worded from."""
        drawn = [self._prior.draw(one.words.words, _SPANS_TRIED, self._random) for one in sentences]
        ranked = [
            (rank + self._random.random(), _Span(sentence, *span))
            for sentence, spans in zip(sentences, drawn, strict=True)
            for rank, span in enumerate(spans)
        ]
        answers = [span for _, span in sorted(ranked, key=lambda pair: pair[0])]
        recurring = ((answer, source) for answer in answers if (source := _elsewhere(answer, holders)))
        pairs = list(islice(recurring, _MOST_FROM_OTHERS))
        others = [answer for answer in answers if all(answer is not taken for taken, _ in pairs)]
        return (pairs + [(answer, answer) for answer in others])[:_QUESTIONS]

    def _body(self, source: _Span, dropped: float) -> list[str]:
        """The words around the span. What follows it often comes first, as in "What did they build"."""
        words = source.sentence.words.words
        before = words[max(source.first - _REACH, 0) : source.first]
        after = words[source.stop : source.stop + _REACH]
        around = before + after if self._random.random() < 0.5 else after + before
        kept = [word for word in around if word[0].isalnum() and word not in source.words]
        chance = min(1 - dropped, _MOST_WORDS / max(len(kept), 1))
        kept = [word for word in kept if self._random.random() < chance]
        order = np.argsort(np.arange(len(kept)) + self._random.normal(0, 0.7, len(kept)))
        return [kept[place] for place in order]


def _passages(number: int, paragraph: str) -> Iterator[_Passage]:
    """Runs of whole sentences. A short rest joins the run before it."""
    runs: list[list[tuple[int, int]]] = []
    for start, end in segment_sentences(paragraph):
        is_full = runs and len(paragraph[runs[-1][0][0] : start].split()) >= _PASSAGE_WORDS
        if not runs or (is_full and len(paragraph) - start > _SHORTEST_REST):
            runs.append([])
        runs[-1].append((start, end))
    for run in runs:
        offset = run[0][0]
        yield _Passage(number, paragraph[offset : run[-1][1]], [(start - offset, end - offset) for start, end in run])


def _elsewhere(answer: _Span, holders: dict[str, list[_Sentence]]) -> _Span | None:
    """The same words in the sentence of another passage that shares most other content words, if it shares enough."""
    wanted = answer.words
    around = answer.sentence.content.difference(stems(wanted))
    best = None
    most = _LEAST_SHARED - 1
    for sentence in min((holders[word] for word in wanted), key=len):
        shared = len(around & sentence.content)
        if shared > most and sentence.passage != answer.sentence.passage:
            first = _find(wanted, sentence.words.words)
            if first is not None:
                best = _Span(sentence, first, first + len(wanted))
                most = shared
    return best


def _find(wanted: list[str], words: Sequence[str]) -> int | None:
    return next((first for first in range(len(words)) if words[first : first + len(wanted)] == wanted), None)
