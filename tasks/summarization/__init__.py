"""Summarization."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from toolkit.data.rows import Record, Report
from toolkit.data.tokenizer import Tokenizer
from toolkit.data.words import split_sentences
from toolkit.generation.pairs import PairTask, references
from toolkit.generation.task import plain_units, with_alternatives
from toolkit.task import Predictor, Scores, batch_for, epochs_for

from .metric import rouge_scores

if TYPE_CHECKING:
    from .datamodule import SummarizationDataModule

__all__ = ["SummarizationTask"]


_TURN = re.compile(r"[^:]{1,40}:")


def lead(text: str, length: int = 3) -> str:
    """The first sentences, or of a dialogue the first turns."""
    lines = [line for line in text.splitlines() if line.strip()]
    if len(lines) > 1 and sum(bool(_TURN.match(line)) for line in lines) > 0.8 * len(lines):
        return "\n".join(lines[:length])
    return "\n".join(text[start:end] for start, end in islice(split_sentences(text), length))


class SummarizationTask(PairTask):
    fields: ClassVar[Mapping[str, Sequence[str]]] = {
        "source": ("src", "text", "document", "article", "dialogue", "dialog", "content", "body", "input", "report"),
        "target": ("tgt", "summary", "summaries", "highlights", "abstract", "headline", "output", "tldr", "title"),
    }
    main_metric = "rougeL"
    public_set = "samsum"
    # On a few hundred summaries, ROUGE is noisier than the gain of an epoch.
    validation_records = 1000
    validation_cost = 1.0

    def prepare(self, records: Iterable[Record]) -> None:
        super().prepare(records)
        sizes = [len(references(record)[0].encode()) for record in records]
        self.state |= {"longest": max(sizes), "usual": int(np.median(sizes))}

    def defaults(self, records: int, words: int, pretrained: bool) -> dict[str, Any]:
        small = words < 100_000
        return {
            "epochs": epochs_for(words, 20_000_000, 4, 25),
            "backbone": {"embedding": 128 if small else 192, "dropout": 0.15},
            "decoder": {"hidden": 128 if small else 256},
            # A summary of a sentence or two has no need to say even a pair of words twice.
            "search": {"no_repeat_ngram": 2 if self.state["usual"] < 200 else 3, "length_penalty": 1.3},
            "training": {"batch_tokens": batch_for(words // 2, 4000)},
        }

    def _read(self, text: str, tokenizer: Tokenizer) -> tuple[list[str], bool]:
        """The units that are read, and whether more follows."""
        source = plain_units(text)
        kept = self.fit_source(source, tokenizer)
        return kept, len(kept) < len(source)

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterable[tuple[Record, int]]:
        source, truncated = self._read(record["source"], tokenizer)
        if truncated:
            most = self.settings["decoder"].max_source
            report.note(f"truncated, as the source is over --decoder.max-source ({most} pieces)")
        return self.pair_examples(source, record, tokenizer, report)

    def predict(self, records: list[Record], predictor: Predictor) -> list[Record]:
        read = [self._read(record["source"], predictor.tokenizer) for record in records]
        most = min(self.settings["decoder"].max_target, self.state["longest"] // 3 + 10)
        found = self.generate_from([source for source, _ in read], lambda sizes: np.full_like(sizes, most), predictor)
        predictions = []
        for (source, truncated), outputs in zip(read, found, strict=True):
            ranked = [{"target": output.text, "score": round(output.score, 4)} for output in outputs]
            prediction = with_alternatives(ranked, self.settings["search"].n_best)
            prediction |= self.explained([source], outputs[:1], predictor)
            predictions.append(prediction | ({"truncated": True} if truncated else {}))
        return predictions

    def score(self, predicted: list[Record], gold: list[Record]) -> Scores:
        return rouge_scores([record["target"] for record in predicted], [references(record) for record in gold])

    def baseline(self, train: Iterable[Record], records: list[Record]) -> tuple[str, list[Record]]:
        return "lead-3", [{"target": lead(record["source"])} for record in records]

    def oddities(self, record: Record) -> Iterable[tuple[str, str]]:
        if len(references(record)[0]) > 1.5 * len(record["source"]) + 20:
            yield "the summary's length is well over its source's", "If the two are swapped, name them with --columns."

    def beside(self, gold: list[Record]) -> Scores:
        name, predicted = self.baseline((), gold)
        return {f"{metric}/{name}": value for metric, value in self.score(predicted, gold).items()}

    def data_module(self) -> type["SummarizationDataModule"]:
        from .datamodule import SummarizationDataModule

        return SummarizationDataModule
