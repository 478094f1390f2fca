"""Translation."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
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
from toolkit.text.words import has_unspaced_script

from .._generation.pairs import PairSchema, PairTask, as_set, references
from .._generation.task import Output, Written, plain_units, with_alternatives, word_attention
from .casing import Casing, Truecaser, capital_hashes
from .documents import DOCUMENT_KINDS, DocumentOptions
from .formats.parser import TranslationParser
from .glossary import entries, glossary_of
from .metric import TranslationDiagnostics, sentence_chrf, translation_scores
from .passages import Passage, Sentence, SentenceReader, joined, plain_passage, with_translations
from .segments import Segment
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
    document_suffixes: ClassVar[Sequence[str]] = tuple(DOCUMENT_KINDS)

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
        sources = (record["source"] for record in records)
        self.state.capital_hashes = capital_hashes(sources, self.state.capital_hashes or "")
        source_bytes = target_bytes = capitals = 0
        for record in records:
            capitals += record["source"][0].isupper() - record["source"][0].islower()
            source_bytes += len(record["source"].encode())
            target_bytes += len(references(record)[0].encode())
        self.state.length_ratio = round(target_bytes / source_bytes, 2)
        self.state.opens_with_capital = capitals >= 0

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
            "search": {"coverage": 1.0, "prune": 3.0},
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

    def write(self, records: list[Record], predictor: Predictor) -> list[Written]:
        passages = [plain_passage(record["source"]) for record in records]
        return [self._prediction(*found, predictor) for found in self._translated(passages, predictor)]

    def rewritten(
        self, text: str, suffix: str, encoding: str, by_line: bool, predictor: Predictor
    ) -> tuple[str, list[Record]]:
        if "\r" in text and "\n" not in text:  # an old Mac's line ends
            written, predictions = self.rewritten(text.replace("\r", "\n"), suffix, encoding, by_line, predictor)
            return written.replace("\n", "\r"), predictions
        document = DOCUMENT_KINDS[suffix](text, DocumentOptions(encoding, by_line, self._target_language))
        translations = []
        predictions = []
        for passage, sentences, ranked in self._translated(document.passages, predictor):
            best = [[own[0] for own in of_sentence] for of_sentence in ranked]
            texts = [self._written(passage, *pair, predictor.tokenizer) for pair in zip(sentences, best, strict=True)]
            translations.append(with_translations(passage.text, sentences, texts))
            for (start, end, _), target, outputs in zip(sentences, texts, best, strict=True):
                predictions.append({"source": passage.text[start:end], "target": target, "score": _score(outputs)})
        return document.filled(translations), predictions

    @property
    def _target_language(self) -> str:
        return language_code(self.state.languages[1]) if self.state.languages else ""

    def _sentence_reader(self, tokenizer: Tokenizer) -> SentenceReader:
        search = self.settings.search
        state = self.state
        languages = tuple(state.languages)
        glossary = None
        if search.glossary is not None:
            glossary = glossary_of(read_term_table(search.glossary, GLOSSARY), languages)
        capitals = None if state.capital_hashes is None else as_set(state.capital_hashes)
        return SentenceReader(
            language=language_code(search.language or (languages[0] if languages else "en")),
            splitter=tokenizer.splitter,
            truecaser=Truecaser(tokenizer, as_set(state.familiar_hashes), capitals, state.opens_with_capital),
            fit_source=partial(self.fit_source, tokenizer=tokenizer),
            most_units=self.settings.decoder.max_source,
            glossary=glossary,
        )

    def _translated(
        self, passages: list[Passage], predictor: Predictor
    ) -> Iterator[tuple[Passage, list[Sentence], list[list[list[Output]]]]]:
        """Each passage with its sentences, and the ranked outputs of each segment of each of those."""
        read = list(map(self._sentence_reader(predictor.tokenizer).sentences, passages))
        segments = [segment for sentences in read for sentence in sentences for segment in sentence.segments]
        found = iter(self._translate(segments, predictor))
        for passage, sentences in zip(passages, read, strict=True):
            yield passage, sentences, [[next(found) for _ in sentence.segments] for sentence in sentences]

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
        # Segments are searched together if they have as many phrases, and if they need attention.
        groups: dict[tuple[int, bool], list[int]] = defaultdict(list)
        for index, segment in enumerate(segments):
            groups[len(phrases[index]) if phrases else 0, segment.needs_attention].append(index)
        outputs: list[list[Output]] = [[] for _ in segments]
        for (_, needs_attention), members in groups.items():
            found = self.generate_from(
                [segments[index].shown for index in members],
                self._longest_translation,
                replace(predictor, explain=True) if needs_attention else predictor,
                [phrases[index] for index in members] if phrases else None,
            )
            for index, own in zip(members, found, strict=True):
                outputs[index] = own
        return outputs

    def _longest_translation(self, source_pieces: np.ndarray) -> np.ndarray:
        return (2 * max(self.state.length_ratio, 1) * source_pieces).astype(int) + 7

    def _written(self, passage: Passage, sentence: Sentence, outputs: list[Output], tokenizer: Tokenizer) -> str:
        """A sentence that the model left alone stays just as it was written."""
        pairs = list(zip(sentence.segments, outputs, strict=True))
        if all(own.is_unchanged_in(output) or self._is_at_a_loss(own, output, tokenizer) for own, output in pairs):
            return passage.text[sentence.start : sentence.end]
        language = self._target_language if sentence.segments[0].casing != Casing() else ""
        return joined([segment.translation(output, tokenizer, language, passage.escape) for segment, output in pairs])

    def _knows(self, word: str, tokenizer: Tokenizer) -> bool:
        """A lone letter says nothing, unless it is a word of a script like Chinese, and the model has its piece."""
        if len(word) > 1:
            return self.is_familiar(word)
        return has_unspaced_script(word) and len(tokenizer.encode_units([word])) == 1

    def _is_at_a_loss(self, segment: Segment, output: Output, tokenizer: Tokenizer) -> bool:
        """Whether the model knows none of the words, and only stammers one of them, or writes what it doubts."""
        words = [unit for unit in segment.source if unit.isalpha()]
        if segment.terms or not words or any(self._knows(word, tokenizer) for word in words):
            return False
        if not self.state.familiar_hashes:  # a model of format 1 can't tell what it knows
            return False
        is_repeated = any(output.text.count(word) > " ".join(words).count(word) for word in words)
        return is_repeated or output.score < self.state.lowest_usual_score

    def _prediction(
        self, passage: Passage, sentences: list[Sentence], ranked: list[list[list[Output]]], predictor: Predictor
    ) -> Written:
        # The n-th alternative of a paragraph joins the n-th alternatives of its sentences.
        tokenizer = predictor.tokenizer
        by_segment = [own for of_sentence in ranked for own in of_sentence]
        alternatives: dict[str, Record] = {}
        for rank in range(max(map(len, by_segment), default=1)):
            chosen = [[own[min(rank, len(own) - 1)] for own in of_sentence] for of_sentence in ranked]
            texts = [self._written(passage, *pair, tokenizer) for pair in zip(sentences, chosen, strict=True)]
            target = with_translations(passage.text, sentences, texts)
            alternatives.setdefault(target, {"target": target, "score": _score(list(chain.from_iterable(chosen)))})
        prediction = with_alternatives(list(alternatives.values()), self.settings.search.n_best)
        if predictor.explain:
            segments = (segment for sentence in sentences for segment in sentence.segments)
            best = zip(segments, by_segment, strict=True)
            prediction["attention"] = [_attention(segment, own[0], tokenizer) for segment, own in best]
        return Written(prediction, [own[0] for own in by_segment])

    @property
    def length_ratio(self) -> float:
        return self.state.length_ratio

    def qualities(self, predicted: list[Record], gold: list[Record]) -> list[float]:
        return sentence_chrf([record["target"] for record in predicted], list(map(references, gold)))

    def score(self, predicted: list[Record], gold: list[Record]) -> Scores:
        return translation_scores([record["target"] for record in predicted], [references(record) for record in gold])


def _score(outputs: list[Output]) -> float:
    """The geometric mean, which one bad sentence pulls down further than the plain one."""
    return round(prod(output.score ** (1 / len(outputs)) for output in outputs), 4) if outputs else 1.0


def _attention(segment: Segment, output: Output, tokenizer: Tokenizer) -> Record:
    attention = word_attention(output, tokenizer.encode_units(segment.shown), tokenizer)
    return attention | {side: segment.readable(attention[side]) for side in ("source", "target") if side in attention}
