"""BLEU and chrF, from sacrebleu."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

from toolkit.data.scoring import Diagnostics, Tally, joined
from toolkit.io.rows import Record, Scores
from toolkit.text.words import nfc, unspaced_share

from .._generation.metric import sacrebleu_tally
from .._generation.pairs import references


def _metrics(references: list[list[str]]) -> dict[str, Any]:
    from sacrebleu import BLEU, CHRF

    sample = "".join(own[0] for own in references[:1000])
    tokenize = "13a"
    if unspaced_share(sample) > 0.3:
        # sacrebleu's `zh` splits Chinese characters alone, which would leave Japanese kana and Thai in long runs.
        is_chinese = sum("\u0e00" <= c <= "\u30ff" and c.isalpha() for c in sample) < 0.05 * len(sample)
        tokenize = "zh" if is_chinese else "char"
    return {
        "bleu": BLEU(tokenize=tokenize, force=True),
        "chrf": CHRF(),
        "bleu_lowercase": BLEU(lowercase=True, tokenize=tokenize, force=True),
    }


def translation_scores(outputs: list[str], references: list[list[str]]) -> Scores:
    streams = list(zip_longest(*references))
    outputs = [nfc(output) for output in outputs]
    return {name: float(metric.corpus_score(outputs, streams).score) for name, metric in _metrics(references).items()}


def sentence_chrf(outputs: list[str], references: list[list[str]]) -> list[float]:
    """From 0 to 1."""
    from sacrebleu import CHRF

    metric = CHRF()
    return [
        metric.sentence_score(nfc(output), own).score / 100 for output, own in zip(outputs, references, strict=True)
    ]


def signatures(references: list[list[str]]) -> list[str]:
    metrics = _metrics(references)
    counts = {len(own) for own in references}
    for metric in metrics.values():
        metric.num_refs = counts.copy().pop() if len(counts) == 1 else -1  # which scoring would set
    return [f"{name} signature: {metrics[name].get_signature()}" for name in ("bleu", "chrf")]


class TranslationDiagnostics(Diagnostics):
    def error_size(self, predicted: Record, gold: Record) -> float:
        return 100 - translation_scores([predicted["target"]], [references(gold)])["chrf"]

    def remarks(self, gold: list[Record]) -> list[str]:
        return signatures([references(record) for record in gold])

    def tally(self, predicted: list[Record], gold: list[Record]) -> Tally:
        outputs = [nfc(record["target"]) for record in predicted]
        wanted = [references(record) for record in gold]
        streams = list(zip_longest(*wanted))
        return joined(*(sacrebleu_tally(name, metric, outputs, streams) for name, metric in _metrics(wanted).items()))

    def baseline(self, train: Iterable[Record], records: list[Record]) -> tuple[str, list[Record]]:
        return "copy the source", [{"target": record["source"]} for record in records]
