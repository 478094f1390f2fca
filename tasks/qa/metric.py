"""SQuAD's exact match and F1. Scripts without spaces are scored by character."""

import re
import string
from collections import Counter
from collections.abc import Iterable
from statistics import fmean

from toolkit.data.scoring import Diagnostics, Tally, mean_tally
from toolkit.io.rows import Record, Scores
from toolkit.text.sentences import split_sentences
from toolkit.text.words import has_unspaced_script, nfc, scored_words, split_words

from .matching import stems

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def _tokens(text: str) -> list[str]:
    if has_unspaced_script(text):
        return scored_words(text)
    return re.sub(r"\b(a|an|the)\b", " ", nfc(text).lower().translate(_NO_PUNCTUATION)).split()


def _f1(ours: list[str], theirs: list[str]) -> float:
    if not ours or not theirs:
        return float(ours == theirs)
    return 2 * (Counter(ours) & Counter(theirs)).total() / (len(ours) + len(theirs))


def question_score(answers: list[Record], gold: list[Record]) -> tuple[float, float]:
    """Exact match and F1 of the first answer, each against the gold answer that it fits best."""
    if not answers or not gold:
        return (float(not answers and not gold),) * 2
    ours = _tokens(answers[0]["text"])
    golds = [_tokens(answer["text"]) for answer in gold]
    return float(ours in golds), max(_f1(ours, theirs) for theirs in golds)


def answer_scores(predicted: list[Record], gold: list[Record]) -> Scores:
    scored = [question_score(ours["answers"], theirs["answers"]) for ours, theirs in zip(predicted, gold, strict=True)]
    parts = {"": scored}
    if not all(record["answers"] for record in gold):
        for name, wanted in (("/answerable", True), ("/unanswerable", False)):
            parts[name] = [pair for pair, record in zip(scored, gold, strict=True) if bool(record["answers"]) == wanted]
    return {
        metric + part: 100 * fmean(pair[index] for pair in pairs)
        for part, pairs in parts.items()
        if pairs
        for index, metric in enumerate(("exact_match", "f1"))
    }


class QaDiagnostics(Diagnostics):
    def tally(self, predicted: list[Record], gold: list[Record]) -> Tally:
        by_record = []
        for ours, theirs in zip(predicted, gold, strict=True):
            exact, f1 = question_score(ours["answers"], theirs["answers"])
            scores = {"exact_match": 100 * exact, "f1": 100 * f1}
            part = "answerable" if theirs["answers"] else "unanswerable"
            by_record.append(scores | {f"{metric}/{part}": value for metric, value in scores.items()})
        return mean_tally(by_record)

    def baseline(self, train: Iterable[Record], records: list[Record]) -> tuple[str, list[Record]]:
        return "best-matching sentence", [{"answers": [{"text": _words_beyond_question(record)}]} for record in records]

    def baseline_scores(self, gold: list[Record]) -> Scores:
        if all(record["answers"] for record in gold):
            return {}
        scores = answer_scores([{"answers": []}] * len(gold), gold)
        return {f"{metric}/always no answer": scores[metric] for metric in ("exact_match", "f1")}


def _words_beyond_question(record: Record) -> str:
    """What the sentence most like the question says beyond it."""
    question = set(stems(split_words(record["question"]).words))
    sentences = [split_words(record["context"][start:end]).words for start, end in split_sentences(record["context"])]
    best = max(sentences, key=lambda words: len(question.intersection(stems(words))))
    return " ".join(word for word, stem in zip(best, stems(best), strict=True) if stem not in question)
