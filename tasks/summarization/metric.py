"""ROUGE, from rouge-score."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from statistics import fmean

from toolkit.data.scoring import Diagnostics, Tally, mean_tally
from toolkit.io.rows import Record, Scores
from toolkit.text.segmentation import segment_sentences
from toolkit.text.words import nfc, scored_words

from .._generation.pairs import references

_NAMES = ("rouge1", "rouge2", "rougeL", "rougeLsum")


class _Tokenizer:
    """For English, the library's own with stemming. That drops every other letter, so other text keeps its words."""

    def __init__(self, english: bool) -> None:
        from rouge_score.tokenizers import DefaultTokenizer

        self._english = english
        self._stems = lru_cache(maxsize=100_000)(DefaultTokenizer(use_stemmer=True).tokenize)

    def tokenize(self, text: str) -> list[str]:
        if self._english:
            return [stem for word in text.split() for stem in self._stems(word)]
        return [stem for word in scored_words(text) for stem in (self._stems(word) if word.isascii() else [word])]


def _by_sentence(text: str) -> str:
    """As the library wants it for rougeLsum: a sentence a line. Like the library, it takes any line for one."""
    return nfc("\n".join(line[start:end] for line in text.split("\n") for start, end in segment_sentences(line)))


def rouge_scores(outputs: list[str], references: list[list[str]]) -> Scores:
    """Mean F-measures, each against the best of a record's references."""
    by_record = rouge_by_record(outputs, references)
    return {name: fmean(scores[name] for scores in by_record) for name in _NAMES}


def rouge_by_record(outputs: list[str], references: list[list[str]]) -> list[Scores]:
    from rouge_score.rouge_scorer import RougeScorer

    words = [word for own in references for word in scored_words(own[0])]
    scorer = RougeScorer(_NAMES, tokenizer=_Tokenizer(sum(not word.isascii() for word in words) < 0.005 * len(words)))
    scored = [
        scorer.score_multi([_by_sentence(text) for text in own], _by_sentence(output))
        for output, own in zip(outputs, references, strict=True)
    ]
    return [{name: 100 * one[name].fmeasure for name in _NAMES} for one in scored]


_TURN = re.compile(r"[^:]{1,40}:")


def lead_sentences(text: str, length: int = 3) -> str:
    """The first sentences, or of a dialogue the first turns."""
    lines = [line for line in text.splitlines() if line.strip()]
    if len(lines) > 1 and sum(bool(_TURN.match(line)) for line in lines) > 0.8 * len(lines):
        return "\n".join(lines[:length])
    return "\n".join(text[start:end] for start, end in islice(segment_sentences(text), length))


class SummarizationDiagnostics(Diagnostics):
    def tally(self, predicted: list[Record], gold: list[Record]) -> Tally:
        return mean_tally(rouge_by_record([record["target"] for record in predicted], list(map(references, gold))))

    def baseline(self, train: Iterable[Record], records: list[Record]) -> tuple[str, list[Record]]:
        return "lead-3", [{"target": lead_sentences(record["source"])} for record in records]

    def baseline_scores(self, gold: list[Record]) -> Scores:
        scores = rouge_scores([lead_sentences(record["source"]) for record in gold], list(map(references, gold)))
        return {f"{metric}/lead-3": value for metric, value in scores.items()}
