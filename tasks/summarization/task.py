"""Summarization."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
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
from .._generation.task import Output, Written, plain_units, with_alternatives, word_attention
from .long_texts import Sentence, in_parts, most_like, sentences_of
from .metric import SummarizationDiagnostics, rouge_by_record, rouge_scores

_DRAFTING: dict[str, Any] = {"beam": 2, "n_best": 1, "consensus": False, "min_length": 1, "max_length": None}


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

    def _sentences(self, text: str, tokenizer: Tokenizer) -> list[Sentence]:
        return sentences_of(text, tokenizer, partial(self.fit_source, tokenizer=tokenizer))

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterable[tuple[Record, int]]:
        text = _as_read(record["source"], tokenizer)
        source = plain_units(text)
        if len(self.fit_source(source, tokenizer)) < len(source):
            most = self.settings.decoder.max_source
            report.note(
                f"only the sentences most like the summary are read, as it is over --decoder.max-source ({most})"
            )
            source = most_like(self._sentences(text, tokenizer), references(record), most)
        return self.pair_examples(source, record, tokenizer, report)

    def _summaries(self, sources: list[list[str]], predictor: Predictor) -> list[list[Output]]:
        most = min(self.settings.decoder.max_target, self.state.longest // 3 + 10)
        return self.generate_from(sources, lambda sizes: np.full_like(sizes, most), predictor)

    def _sources(self, records: list[Record], predictor: Predictor) -> list[list[str]]:
        """What is read of each text. Of a long one, the sentences most like the summaries of its parts."""
        tokenizer = predictor.tokenizer
        most = self.settings.decoder.max_source
        texts = [_as_read(record["source"], tokenizer) for record in records]
        sources = list(map(plain_units, texts))
        long = [index for index, source in enumerate(sources) if len(self.fit_source(source, tokenizer)) < len(source)]
        sentences = [self._sentences(texts[index], tokenizer) for index in long]
        parts = [in_parts(own, most) for own in sentences]

        drafter = copy(self)
        drafter.settings = replace(self.settings, search=replace(self.settings.search, **_DRAFTING))
        drafts = iter(drafter._summaries(list(chain.from_iterable(parts)), replace(predictor, explain=False)))
        for index, own, own_parts in zip(long, sentences, parts, strict=True):
            sources[index] = most_like(own, [next(drafts)[0].text for _ in own_parts], most)
        return sources

    def write(self, records: list[Record], predictor: Predictor) -> list[Written]:
        sources = self._sources(records, predictor)
        found = []
        for record, source, outputs in zip(records, sources, self._summaries(sources, predictor), strict=True):
            ranked = [{"target": output.text, "score": round(output.score, 4)} for output in outputs]
            prediction = with_alternatives(ranked, self.settings.search.n_best)
            if predictor.explain:
                pieces = predictor.tokenizer.encode_units(source)
                attention = word_attention(outputs[0], pieces, predictor.tokenizer)
                is_chosen = attention and source != plain_units(_as_read(record["source"], predictor.tokenizer))
                prediction["attention"] = [attention | ({"is_chosen": True} if is_chosen else {})]
            found.append(Written(prediction, outputs[:1]))
        return found

    def qualities(self, predicted: list[Record], gold: list[Record]) -> list[float]:
        by_record = rouge_by_record([record["target"] for record in predicted], list(map(references, gold)))
        return [scores["rougeL"] / 100 for scores in by_record]

    def score(self, predicted: list[Record], gold: list[Record]) -> Scores:
        return rouge_scores([record["target"] for record in predicted], [references(record) for record in gold])


def _as_read(text: str, tokenizer: Tokenizer) -> str:
    lines = (tokenizer.splitter.fold(text[start:end]).text for start, end in unwrapped_lines(text))
    return "\n".join(" ".join(line.split()) for line in lines)
