"""Takes a span of a passage as the answer, and words a question from a sentence that has the span.

Where it can, that is another sentence nearby which says something alike, so that the question isn't a copy of its
context (Fabbri et al. 2020). Otherwise it is the answer's own sentence, with words dropped and moved.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from toolkit.data.rows import Record
from toolkit.text.segmentation import segment_sentences
from toolkit.text.vectors import Vectors
from toolkit.text.words import Words, split_words

from ..matching import stems
from .answers import AnswerPrior
from .labelled import answered
from .openings import Openings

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

    def records(self, paragraphs: Iterable[str]) -> Iterator[Record]:
        remaining = (passage for paragraph in paragraphs for passage in _passages(paragraph))
        while nearby := list(islice(remaining, _NEARBY)):
            yield from self._from_nearby(nearby)

    def _from_nearby(self, passages: list[_Passage]) -> Iterator[Record]:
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
            context = passages[answer.sentence.passage].text
            start = answer.sentence.words.starts[answer.first]
            end = answer.sentence.words.ends[answer.stop - 1]
            yield {
                "context": context,
                "question": " ".join(opening + body + self._openings.ending),
                "answers": [{"start": start, "end": end, "text": context[start:end]}],
            }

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


def _passages(paragraph: str) -> Iterator[_Passage]:
    """Runs of whole sentences. A short rest joins the run before it."""
    runs: list[list[tuple[int, int]]] = []
    for start, end in segment_sentences(paragraph):
        is_full = runs and len(paragraph[runs[-1][0][0] : start].split()) >= _PASSAGE_WORDS
        if not runs or (is_full and len(paragraph) - start > _SHORTEST_REST):
            runs.append([])
        runs[-1].append((start, end))
    for run in runs:
        offset = run[0][0]
        yield _Passage(paragraph[offset : run[-1][1]], [(start - offset, end - offset) for start, end in run])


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
