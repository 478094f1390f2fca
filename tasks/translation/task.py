"""Translation."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any, ClassVar

import numpy as np

from toolkit.config.defaults import Workload, batch_for, epochs_for
from toolkit.config.settings import merge
from toolkit.decoding.phrases import Phrase
from toolkit.decoding.predictor import Predictor
from toolkit.errors import shorten
from toolkit.io.languages import language_code
from toolkit.io.rows import Record, Report, Scores
from toolkit.io.term_tables import GLOSSARY, TermTable, read_term_table
from toolkit.text.tokenizer import Tokenizer

from .._generation.pairs import PairSchema, PairTask, references
from .._generation.task import Output, plain_units, with_alternatives, word_attention
from .formats.parser import TranslationParser
from .glossary import entries, glossary_of
from .metric import TranslationDiagnostics, translation_scores
from .segments import Segment, join_segments, split_segments
from .settings import TranslationSettings, TranslationState


class TranslationSchema(PairSchema):
    def oddities(self, record: Record) -> Iterator[tuple[str, str]]:
        # In bytes, so that a Chinese character weighs about as much as its share of an English word.
        short, long = sorted(len(text.encode()) for text in (record["source"], references(record)[0]))
        if long > 3 * short + 20:
            yield "the two sides are of wildly unequal length", "See whether the pairs are out of step."

    def introduce(self, record: Record, state: TranslationState) -> list[str]:
        direction = " -> ".join(state.languages or ("source", "target"))
        return [f"{direction}: {shorten(record['source'], 100)} -> {shorten(references(record)[0], 100)}"]


class TranslationTask(PairTask[TranslationSettings, TranslationState]):
    fields: ClassVar[Mapping[str, Sequence[str]]] = {
        "source": ("src", "source_text", "source_sentence", "input", "input_text", "original", "text", "sentence"),
        "target": ("tgt", "trg", "target_text", "target_sentence", "translation", "output", "reference", "references"),
    }
    main_metric = "bleu"

    schema_type = TranslationSchema
    public_set = "multi30k"
    diagnostics = TranslationDiagnostics()
    settings_type = TranslationSettings
    state_type = TranslationState

    def __init__(self, settings: Mapping[str, Any] | None = None, state: Mapping[str, Any] | None = None) -> None:
        super().__init__(settings, state)
        self.parser = TranslationParser(self.state)

    def configure(self, settings: Mapping[str, Any]) -> None:
        super().configure(settings)
        search = self.settings.search
        if search.glossary is not None and not isinstance(search.glossary, TermTable):
            # As pairs, so that a model that is trained with a glossary holds it, and not a file's name.
            pairs = entries(read_term_table(search.glossary, GLOSSARY), self.state.languages)
            self.settings = replace(self.settings, search=replace(search, glossary=pairs))

    def prepare(self, records: Iterable[Record]) -> None:
        super().prepare(records)
        source_bytes = target_bytes = 0
        for record in records:
            source_bytes += len(record["source"].encode())
            target_bytes += len(references(record)[0].encode())
        self.state.length_ratio = round(target_bytes / source_bytes, 2)

    def users_text(self) -> list[str]:
        return ["a glossary"] if self.settings.search.glossary else []

    def defaults(self, workload: Workload) -> dict[str, Any]:
        small = workload.words < 50_000
        own = {
            "epochs": epochs_for(workload.words, 9_000_000, 4, 25),
            "backbone": {
                "embedding": 128 if small else 256,
                "dropout": 0.15,
                "vocabulary": 6000 if workload.words < 3e6 else 12_000,
            },
            "decoder": {"hidden": 128 if small else 256, "max_source": 200},
            "training": {"batch_tokens": batch_for(workload.words // 2, 2400), "average": 0.05},
        }
        return merge(own, super().defaults(workload))

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterable[tuple[Record, int]]:
        source = plain_units(tokenizer.splitter.fold(record["source"]).text)
        if len(self.fit_source(source, tokenizer)) < len(source):
            most = self.settings.decoder.max_source
            report.note(f"not trained on, as the source is over --decoder.max-source ({most} pieces)")
            return ()
        return self.pair_examples(source, record, tokenizer, report)

    def predict(self, records: list[Record], predictor: Predictor) -> list[Record]:
        search = self.settings.search
        languages = tuple(self.state.languages)
        language = language_code(search.language or (languages[0] if languages else "en"))
        glossary = None
        if search.glossary is not None:
            glossary = glossary_of(read_term_table(search.glossary, GLOSSARY), languages)
        fit_source = partial(self.fit_source, tokenizer=predictor.tokenizer)
        most = self.settings.decoder.max_source
        splitter = predictor.tokenizer.splitter
        texts = [split_segments(record["source"], language, glossary, splitter, fit_source, most) for record in records]
        found = iter(self._translate([segment for segments, _ in texts for segment in segments], predictor))
        return [
            self._prediction(segments, tail, [next(found) for _ in segments], predictor) for segments, tail in texts
        ]

    def _translate(self, segments: list[Segment], predictor: Predictor) -> list[list[Output]]:
        """Each segment's outputs. Only one whose outputs lack a term or a stand-in pays for a constrained search."""
        outputs = self._search(segments, None, predictor)
        unmet = [
            index
            for index, segment in enumerate(segments)
            if (segment.terms or segment.stand_ins) and not all(map(segment.is_met_by, outputs[index]))
        ]
        for index in unmet:
            segments[index].show_targets(outputs[index][0])
        again = [segments[index] for index in unmet]
        phrases = [segment.phrases(predictor.tokenizer) for segment in again]
        for index, found in zip(unmet, self._search(again, phrases, predictor), strict=True):
            met = list(filter(segments[index].is_met_by, found))
            outputs[index] = met[: self.settings.search.n_best] or found[:1]
        return outputs

    def _search(
        self, segments: list[Segment], phrases: list[list[Phrase]] | None, predictor: Predictor
    ) -> list[list[Output]]:
        # Segments are searched together if they have as many phrases, and if they need attention to place tags.
        groups: dict[tuple[int, bool], list[int]] = defaultdict(list)
        for index, segment in enumerate(segments):
            groups[len(phrases[index]) if phrases else 0, bool(segment.tags)].append(index)
        outputs: list[list[Output]] = [[] for _ in segments]
        for (_, has_tags), members in groups.items():
            found = self.generate_from(
                [segments[index].shown for index in members],
                self._longest_translation,
                replace(predictor, explain=True) if has_tags else predictor,
                [phrases[index] for index in members] if phrases else None,
            )
            for index, own in zip(members, found, strict=True):
                outputs[index] = own
        return outputs

    def _longest_translation(self, source_pieces: np.ndarray) -> np.ndarray:
        return (2 * max(self.state.length_ratio, 1) * source_pieces).astype(int) + 10

    def _prediction(
        self, segments: list[Segment], tail: str, ranked: list[list[Output]], predictor: Predictor
    ) -> Record:
        # The n-th alternative of a paragraph joins the n-th alternatives of its sentences.
        alternatives: dict[str, Record] = {}
        for rank in range(max(map(len, ranked), default=1)):
            outputs = [own[min(rank, len(own) - 1)] for own in ranked]
            pairs = zip(segments, outputs, strict=True)
            translations = [segment.translation(output, predictor.tokenizer) for segment, output in pairs]
            target = join_segments(segments, translations, tail)
            score = prod(output.score ** (1 / len(outputs)) for output in outputs)
            alternatives.setdefault(target, {"target": target, "score": round(float(score), 4)})
        prediction = with_alternatives(list(alternatives.values()), self.settings.search.n_best)
        if predictor.explain:
            best = zip(segments, ranked, strict=True)
            prediction["attention"] = [_attention(segment, own[0], predictor.tokenizer) for segment, own in best]
        return prediction

    def score(self, predicted: list[Record], gold: list[Record]) -> Scores:
        return translation_scores([record["target"] for record in predicted], [references(record) for record in gold])


def _attention(segment: Segment, output: Output, tokenizer: Tokenizer) -> Record:
    attention = word_attention(output, tokenizer.encode_units(segment.shown), tokenizer)
    return attention | {side: segment.readable(attention[side]) for side in ("source", "target") if side in attention}
