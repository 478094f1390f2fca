"""Summarization."""

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

import numpy as np

from toolkit.data.rows import Record, Report, Scores
from toolkit.decoding.predictor import Predictor
from toolkit.text.segmentation import unwrapped_lines
from toolkit.text.tokenizer import Tokenizer

from .._generation.attention import word_attention
from .._generation.pairs import PairTask
from .._generation.schema import references
from .._generation.settings import GeneratingSettings
from .._generation.task import plain_units, with_alternatives
from .defaults import SummarizationDefaults
from .metric import SummarizationDiagnostics, rouge_scores
from .schema import SummarizationSchema
from .settings import SummarizationState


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
    defaults = SummarizationDefaults()
    diagnostics = SummarizationDiagnostics()
    settings_type = GeneratingSettings
    state_type = SummarizationState

    def prepare(self, records: Iterable[Record]) -> None:
        super().prepare(records)
        sizes = [len(references(record)[0].encode()) for record in records]
        self.state.longest = max(sizes)
        self.state.usual = int(np.median(sizes))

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
