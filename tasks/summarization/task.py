"""Summarization."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from toolkit.config.defaults import Workload, batch_for, epochs_for
from toolkit.config.settings import merge
from toolkit.decoding.predictor import Predictor
from toolkit.io.rows import Record, Report, Scores
from toolkit.text.segmentation import unwrapped_lines
from toolkit.text.tokenizer import Tokenizer

from .._generation.pairs import PairSchema, PairTask, references
from .._generation.settings import GeneratingSettings, PairState
from .._generation.task import plain_units, with_alternatives, word_attention
from .metric import SummarizationDiagnostics, rouge_scores


class SummarizationSchema(PairSchema):
    def oddities(self, record: Record) -> Iterable[tuple[str, str]]:
        if len(references(record)[0]) > 1.5 * len(record["source"]) + 20:
            yield "the summary's length is well over its source's", "If the two are swapped, name them with --columns."


@dataclass
class SummarizationState(PairState):
    #: Bytes of the longest summary in training, and of the median one.
    longest: int = 0
    usual: int = 0


class SummarizationTask(PairTask[GeneratingSettings, SummarizationState]):
    fields: ClassVar[Mapping[str, Sequence[str]]] = {
        "source": (
            "src",
            "text",
            "document",
            "article",
            "dialogue",
            "dialog",
            "content",
            "body",
            "input",
            "report",
            "article_text",
        ),
        "target": (
            "tgt",
            "summary",
            "summaries",
            "highlights",
            "abstract",
            "headline",
            "output",
            "tldr",
            "abstract_text",
            "title",
        ),
    }
    main_metric = "rougeL"

    schema_type = SummarizationSchema
    public_set = "samsum"
    # On a few hundred summaries, ROUGE is noisier than the gain of an epoch.
    validation = replace(PairTask.validation, records=1000, cost=1.0)
    diagnostics = SummarizationDiagnostics()
    settings_type = GeneratingSettings
    state_type = SummarizationState

    def prepare(self, records: Iterable[Record]) -> None:
        super().prepare(records)
        sizes = [len(references(record)[0].encode()) for record in records]
        self.state.longest = max(sizes)
        self.state.usual = int(np.median(sizes))

    def defaults(self, workload: Workload) -> dict[str, Any]:
        small = workload.words < 100_000
        own = {
            "epochs": epochs_for(workload.words, 20_000_000, 4, 25),
            "backbone": {"embedding": 128 if small else 192, "dropout": 0.15},
            "decoder": {"hidden": 128 if small else 256},
            # A summary of a sentence or two has no need to say even a pair of words twice.
            "search": {"no_repeat_ngram": 2 if self.state.usual < 200 else 3, "length_penalty": 1.3},
            "training": {"batch_tokens": batch_for(workload.words // 2, 4000)},
        }
        return merge(own, super().defaults(workload))

    def _read(self, text: str, tokenizer: Tokenizer) -> tuple[list[str], bool]:
        """The units that are read, and whether more follows."""
        lines = (
            " ".join(tokenizer.splitter.fold(text[start:end]).text.split()) for start, end in unwrapped_lines(text)
        )
        source = plain_units("\n".join(lines))
        kept = self.fit_source(source, tokenizer)
        return kept, len(kept) < len(source)

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterable[tuple[Record, int]]:
        source, truncated = self._read(record["source"], tokenizer)
        if truncated:
            most = self.settings.decoder.max_source
            report.note(f"truncated, as the source is over --decoder.max-source ({most} pieces)")
        return self.pair_examples(source, record, tokenizer, report)

    def predict(self, records: list[Record], predictor: Predictor) -> list[Record]:
        read = [self._read(record["source"], predictor.tokenizer) for record in records]
        most = min(self.settings.decoder.max_target, self.state.longest // 3 + 10)
        found = self.generate_from([source for source, _ in read], lambda sizes: np.full_like(sizes, most), predictor)
        predictions = []
        for (source, truncated), outputs in zip(read, found, strict=True):
            ranked = [{"target": output.text, "score": round(output.score, 4)} for output in outputs]
            prediction = with_alternatives(ranked, self.settings.search.n_best)
            if predictor.explain:
                pieces = predictor.tokenizer.encode_units(source)
                prediction["attention"] = [word_attention(outputs[0], pieces, predictor.tokenizer)]
            predictions.append(prediction | ({"truncated": True} if truncated else {}))
        return predictions

    def score(self, predicted: list[Record], gold: list[Record]) -> Scores:
        return rouge_scores([record["target"] for record in predicted], [references(record) for record in gold])
