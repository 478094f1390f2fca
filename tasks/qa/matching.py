"""Which words and sentences of a context match the question. These features are part of the model format."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from toolkit.text.segmentation import unwrapped_lines
from toolkit.text.sentences import split_sentences
from toolkit.text.words import Words

_STEM = 5
_NEARBY = 8


class Match(IntEnum):
    """The columns of the match features. All but the last two are of a context word."""

    STEM = 0  # the question has its stem
    EXACT = 1  # the question has the word, in any case
    TERM_WEIGHT = 2  # the weight of that stem: less for a short one, and for one in many sentences
    SENTENCE_OVERLAP = 3  # the share of the question's weight that its sentence holds
    RELATIVE_OVERLAP = 4  # the same, against the best sentence's
    BEST_SENTENCE = 5  # no sentence holds more
    BIGRAM_ENDS = 6  # the question has the word before and this one, in a row
    BIGRAM_BEGINS = 7  # the question has this word and the next, in a row
    WEIGHT_BEFORE = 8  # the term weights of the words just before it
    WEIGHT_AFTER = 9  # and of those just after
    IN_CONTEXT = 10  # of a question word: the context has its stem
    IN_BEST_SENTENCE = 11  # of a question word: the best sentence has its stem


def sentence_numbers(text: str, words: Words) -> np.ndarray:
    starts = [
        line_start + start
        for line_start, line_end in unwrapped_lines(text)
        for start, _ in split_sentences(text[line_start:line_end].replace("\n", " ").replace("\r", " "))
    ]
    return np.searchsorted(starts, words.starts, "right") - 1


def stems(words: Sequence[str]) -> list[str]:
    return [word[:_STEM].lower() for word in words]


def _content(stem: str) -> float:
    """A short ASCII word is likely a function word, and punctuation says nothing."""
    if len(stem) > 3 or not stem.isascii() or stem.isdigit():
        return 1.0
    return 0.3 if stem.isalnum() else 0.0


def match_features(
    context: Sequence[str], sentences: np.ndarray, question: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """(context words, Match) and (question words, Match)."""
    # A term is one of the question's distinct stems. Other words get -1.
    question_stems = stems(question)
    terms = {stem: number for number, stem in enumerate(dict.fromkeys(question_stems))}
    question_terms = np.array([terms[stem] for stem in question_stems])
    context_terms = np.array([terms.get(stem, -1) for stem in stems(context)])
    matches = context_terms >= 0
    sentences = sentences - sentences[0]

    # A term says more the longer it is and the fewer sentences have it.
    in_sentence = np.zeros((sentences[-1] + 1, len(terms)))
    in_sentence[sentences[matches], context_terms[matches]] = 1
    content = np.array([_content(stem) for stem in terms])
    term_weights = content / np.maximum(in_sentence.sum(0), 1)
    overlap = in_sentence @ term_weights / max(content.sum(), 1)
    word_weights = np.where(matches, term_weights[context_terms], 0)
    running = np.concatenate([[0], word_weights.cumsum()])
    place = np.arange(len(context))

    is_bigram = np.zeros((len(terms) + 1, len(terms) + 1), bool)
    is_bigram[question_terms[:-1], question_terms[1:]] = True
    bigrams = is_bigram[context_terms[:-1], context_terms[1:]]
    question_words = set(map(str.lower, question))

    of_context = np.zeros((len(context), len(Match)), np.float32)
    of_context[:, Match.STEM] = matches
    of_context[:, Match.EXACT] = [word.lower() in question_words for word in context]
    of_context[:, Match.TERM_WEIGHT] = word_weights
    of_context[:, Match.SENTENCE_OVERLAP] = 2 * overlap[sentences]
    of_context[:, Match.RELATIVE_OVERLAP] = (overlap / max(overlap.max(), 1e-9))[sentences] ** 2
    of_context[:, Match.BEST_SENTENCE] = (overlap == overlap.max())[sentences]
    of_context[1:, Match.BIGRAM_ENDS] = bigrams
    of_context[:-1, Match.BIGRAM_BEGINS] = bigrams
    of_context[:, Match.WEIGHT_BEFORE] = (running[place] - running[np.maximum(place - _NEARBY, 0)]) / 2
    of_context[:, Match.WEIGHT_AFTER] = (running[np.minimum(place + 1 + _NEARBY, len(context))] - running[1:]) / 2
    of_question = np.zeros((len(question), len(Match)), np.float32)
    of_question[:, Match.IN_CONTEXT] = in_sentence.max(0)[question_terms]
    of_question[:, Match.IN_BEST_SENTENCE] = in_sentence[overlap.argmax()][question_terms]
    return of_context, of_question


def window_priors(windows: Sequence[Sequence[str]], question: Sequence[str]) -> np.ndarray:
    """The log-probability that the answer is in each window of a long context, from the rare words that it shares."""
    if len(windows) == 1:
        return np.zeros(1)
    terms = list(dict.fromkeys(word.lower() for word in question if word.isalnum()))
    vocabularies = [set(map(str.lower, window)) for window in windows]
    holds = np.array([[term in vocabulary for term in terms] for vocabulary in vocabularies], float)
    inverse_frequency = np.log((len(windows) + 1) / (holds.sum(0) + 1))
    scores = holds @ inverse_frequency
    return np.asarray(scores - np.logaddexp.reduce(scores))
