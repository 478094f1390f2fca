"""BLEU-4, CIDEr-D and ROUGE-L as the COCO caption benchmark defines them, over all references."""

from collections import Counter
from collections.abc import Iterable
from math import exp, log, sqrt
from statistics import fmean
from typing import Any

from toolkit.data.scoring import Diagnostics, Tally, joined, mean_tally
from toolkit.io.rows import Record, Scores
from toolkit.text.words import scored_words

from .._generation.metric import sacrebleu_tally

Tokens = list[str]
Grams = Counter[tuple[str, ...]]
_ORDERS = (1, 2, 3, 4)
_SIGMA = 6.0
_BETA = 1.2


def _grams(tokens: Tokens, order: int) -> Grams:
    return Counter(zip(*(tokens[shift:] for shift in range(order)), strict=False))


def bleu4(outputs: list[Tokens], references: list[list[Tokens]]) -> float:
    metric, texts, streams = _bleu_inputs(outputs, references)
    return float(metric.corpus_score(texts, streams).score)


def _bleu_inputs(
    outputs: list[Tokens], references: list[list[Tokens]]
) -> tuple[Any, list[str], list[list[str | None]]]:
    from sacrebleu import BLEU

    most = max(map(len, references))
    streams = [[" ".join(own[index]) if index < len(own) else None for own in references] for index in range(most)]
    metric = BLEU(tokenize="none", smooth_method="none", force=True)
    return metric, [" ".join(output) for output in outputs], streams


def cider(outputs: list[Tokens], references: list[list[Tokens]]) -> float:
    """Vedantam et al. 2015, times 100. A gram weighs more the fewer images have it."""
    return fmean(_cider_by_image(outputs, references))


def _cider_by_image(outputs: list[Tokens], references: list[list[Tokens]]) -> list[float]:
    totals = [0.0] * len(outputs)
    for order in _ORDERS:
        counted = [[_grams(tokens, order) for tokens in own] for own in references]
        images = Counter(gram for own in counted for gram in set().union(*own))

        def weighted(grams: Grams, images: Grams = images) -> tuple[dict[tuple[str, ...], float], float]:
            vector = {gram: number * log(len(references) / max(images[gram], 1)) for gram, number in grams.items()}
            return vector, sqrt(sum(value * value for value in vector.values()))

        for index, (output, own, grams) in enumerate(zip(outputs, references, counted, strict=True)):
            ours, our_norm = weighted(_grams(output, order))
            for tokens, (theirs, their_norm) in zip(own, map(weighted, grams), strict=True):
                shared = sum(min(value, theirs[gram]) * theirs[gram] for gram, value in ours.items() if gram in theirs)
                penalty = exp(-((len(output) - len(tokens)) ** 2) / (2 * _SIGMA**2))
                totals[index] += shared and shared / (our_norm * their_norm) * penalty / len(own)
    return [1000 * total / len(_ORDERS) for total in totals]


def _common_length(first: Tokens, second: Tokens) -> int:
    row = [0] * (len(second) + 1)
    for token in first:
        above = row.copy()
        for index, other in enumerate(second):
            row[index + 1] = above[index] + 1 if token == other else max(row[index], above[index + 1])
    return row[-1]


def _rouge_l(output: Tokens, references: list[Tokens]) -> float:
    """Unlike rouge-score's, this takes the best precision and the best recall apart, and favours recall."""
    common = [_common_length(output, tokens) for tokens in references]
    if not max(common):
        return 0.0
    precision = max(common) / len(output)
    recall = max(length / max(len(tokens), 1) for length, tokens in zip(common, references, strict=True))
    return (1 + _BETA**2) * precision * recall / (recall + _BETA**2 * precision)


def rouge_l(output: str, references: list[str]) -> float:
    """From 0 to 1."""
    return _rouge_l(scored_words(output), list(map(scored_words, references)))


def caption_scores(outputs: list[str], references: list[list[str]]) -> Scores:
    ours = [scored_words(text) for text in outputs]
    theirs = [[scored_words(text) for text in own] for own in references]
    rouge = 100 * fmean(map(_rouge_l, ours, theirs))
    return {"bleu4": bleu4(ours, theirs), "cider": cider(ours, theirs), "rougeL": rouge}


class CaptionDiagnostics(Diagnostics):
    def error_size(self, predicted: Record, gold: Record) -> float:
        return 100 - caption_scores(predicted["captions"][:1], [gold["captions"]])["rougeL"]

    def tally(self, predicted: list[Record], gold: list[Record]) -> Tally:
        """CIDEr's weights are those of the whole test set, in every sample."""
        ours = [scored_words(record["captions"][0]) for record in predicted]
        theirs = [[scored_words(text) for text in record["captions"]] for record in gold]
        pairs = zip(_cider_by_image(ours, theirs), map(_rouge_l, ours, theirs), strict=True)
        means = mean_tally([{"cider": consensus, "rougeL": 100 * rouge} for consensus, rouge in pairs])
        return joined(sacrebleu_tally("bleu4", *_bleu_inputs(ours, theirs)), means)

    def baseline(self, train: Iterable[Record], records: list[Record]) -> tuple[str, list[Record]]:
        common = Counter(text for record in train for text in record["captions"]).most_common(1)[0][0]
        return "commonest caption", [{"captions": [common]}] * len(records)
