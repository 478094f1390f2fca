"""What NER and sentiment have in common."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from toolkit.config import limits
from toolkit.config.defaults import Workload
from toolkit.data.scoring import span_set
from toolkit.decoding.calibration import fit_calibration
from toolkit.decoding.predictor import Predictor
from toolkit.errors import UserError
from toolkit.io.parser import FileParser
from toolkit.io.pattern_tables import read_patterns
from toolkit.io.records import Schema
from toolkit.io.rows import SOFT_LABELS, Record, Report, Row, Scores, as_text, score_of
from toolkit.io.term_tables import TERMS, read_term_table
from toolkit.task import Judged, Task
from toolkit.text.padding import pad
from toolkit.text.tokenizer import Arrays, Tokenizer

from .decoding import TaggerBackend, WindowedTexts
from .examples import blend_names, recase, swap_spans, tagged_examples
from .formats.parser import TaggingParser
from .formats.records import pre_split, tagged_record, word_offsets
from .matcher import Matcher
from .memory import VOTE_WEIGHT, with_memory
from .metric import TaggingDiagnostics, scorable, span_scores
from .nesting import Found, Overlaps, by_level, merge_levels
from .patterns import Patterns
from .redaction import redacted
from .schemes import of_level, tag_ids
from .settings import TaggingSettings, TaggingState, tagging_defaults
from .soft_labels import soft_targets, with_candidates
from .terms import (
    Listing,
    as_tsv,
    matcher_of,
    stored_table,
    table_of,
    term_tags,
    with_labels,
)
from .view import TaggingView

if TYPE_CHECKING:
    from toolkit.nn import Encoder, Head

# A validation split of a few dozen spans can't fix a calibration, so it starts from what larger ones show: the CRF's
# log-odds are about twice too large, and the cost of a miss raises them all.
_PRIOR_SLOPE = 0.5
_PRIOR_INTERCEPT_PER_COST = -0.3
_PRIOR_SPREAD = (0.08, 0.2)


class TaggingSchema(Schema):
    def gold(self, record: Record) -> Any:
        return [(span["text"].split(), span["label"]) for span in record["spans"]]

    def labels(self, record: Record) -> Iterable[str]:
        return [span["label"] for span in record["spans"]]


class TaggingTask(Task[TaggingSettings, TaggingState]):
    fields: ClassVar[Mapping[str, Sequence[str]]] = {
        "text": ("sentence", "content", "document", "review"),
        "spans": ("entities", "aspects"),
        "tokens": ("token", "words", "word", "form"),
        "tags": ("ner_tags", "tag", "ner_tag", "labels", "label", "ner", "entity", "polarity", "sentiment"),
        "sentence_id": ("sentence_#", "sentence#", "sent_id", "sentence_idx", "sentence_no", "sentence_number"),
    }
    main_metric = "f1"
    #: Whether neighbouring words with the same bare label are one span.
    join_bare: ClassVar[bool]

    parser: FileParser = TaggingParser()
    schema_type = TaggingSchema
    backend_type = TaggerBackend
    diagnostics = TaggingDiagnostics()
    view = TaggingView()
    settings_type = TaggingSettings
    prediction_group = "spans"
    state_type = TaggingState
    state_files: ClassVar[Mapping[str, str]] = {"terms_tsv": "terms.tsv"}

    def configure(self, settings: Mapping[str, Any]) -> None:
        super().configure(settings)
        spans = self.settings.spans
        if spans.terms is not None:  # read once for a call, however many chunks it has
            self.settings = replace(self.settings, spans=replace(spans, terms=table_of(spans.terms)))
        if spans.patterns is not None:
            self.settings = replace(
                self.settings, spans=replace(self.settings.spans, patterns=read_patterns(spans.patterns))
            )

    def record(self, row: Row, report: Report) -> Record:
        return tagged_record(row.values, report, self.join_bare)

    def input(self, values: Record) -> Record:
        if len(values) == 1 and "text" in values:  # the usual case, which the native engine makes worth a short cut
            return {"text": as_text(values["text"], "text")}
        values = {"tokens": values["words"], **values} if "words" in values else values
        split = pre_split(values) if "tokens" in values and "text" not in values else {}
        record = super().input({k: v for k, v in values.items() if k not in ("raw_text", "prefixed", "words")} | split)
        kept = {"sentence_id": values["sentence_id"]} if "sentence_id" in values else {}
        return kept | record | (split or word_offsets(values, record["text"]))

    @property
    def levels(self) -> int:
        """How many levels of nesting the head tags."""
        return min(self.state.levels, self.settings.tagger.max_levels)

    def prepare(self, records: Iterable[Record]) -> None:
        mentions: Counter[tuple[str, str]] = Counter()
        overlaps = Overlaps()
        for record in records:
            mentions.update((span["label"], span["text"]) for span in record["spans"])
            overlaps.add(span_set(record))
        found = {label for label, _ in mentions}
        state = self.state
        state.labels = state.labels + sorted(found.difference(state.labels))
        state.novelty = round(sum(number == 1 for number in mentions.values()) / max(mentions.total(), 1), 3)
        state.levels = overlaps.levels
        state.tangled = overlaps.tangled
        # What an earlier model's validation split said doesn't hold for new weights.
        state.calibration = []
        state.document_memory = 0.0
        if not state.labels:
            raise UserError("The training data has no labelled span. Check its labels with `convert`.")
        if len(state.labels) > limits.LABELS:
            raise UserError(
                f"The training data has {len(found):,} labels, and the limit is {limits.LABELS}. If they are the "
                "wrong column, choose another with --columns tag=N."
            )

    def learn_terms(self, terms: Any, encoding: str) -> None:
        state = self.state
        table = with_labels(read_term_table(terms, TERMS, encoding), state.labels)
        state.terms_tsv = as_tsv(table)
        state.term_labels = state.term_labels + sorted(set(table.values).difference(state.term_labels))

    def learn_patterns(self, patterns: Any, encoding: str) -> None:
        self.state.patterns = read_patterns(patterns, encoding)

    def users_text(self) -> list[str]:
        has_expressions = any(not isinstance(own, str) for own in self.state.patterns)
        return ["a term list"] * bool(self.state.terms_tsv) + ["regular expressions"] * has_expressions

    def label_names(self) -> list[str]:
        return list(self.state.labels)

    def defaults(self, workload: Workload) -> dict[str, Any]:
        # Only names can stand in for each other: an opinion's target is tied to the words around it.
        return tagging_defaults(workload, self.state, swap_spans=0.2 if self.join_bare else 0.0)

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterable[tuple[Record, int]]:
        labels = {label: index for index, label in enumerate(self.state.labels)}
        words = tokenizer.split_words(record["text"])
        # A teacher's words needn't be ours, and that is nothing for the user to mend.
        examples = tagged_examples(record, words, labels, self.levels, Report() if SOFT_LABELS in record else report)
        is_soft = self.levels == 1 and record.get(SOFT_LABELS)
        return with_candidates(examples, record, words, labels) if is_soft else examples

    def arrays(self, examples: list[Record], tokenizer: Tokenizer, random: np.random.Generator) -> Arrays:
        own = self.settings.tagger
        for change, share in ((swap_spans, own.swap_spans), (blend_names, own.blend_names), (recase, own.recase)):
            examples = change(examples, share, random) if share else examples
        rows = [example["words"] for example in examples]
        batch = tokenizer.by_word(rows, rounded=True)

        spans = [by_level(example["spans"], self.levels, len(example["words"])) for example in examples]
        for level in range(self.levels):
            tags = [tag_ids(of_row[level], len(row)) for of_row, row in zip(spans, rows, strict=True)]
            batch[of_level("tags", level)] = pad(tags, rounded=True)
        if any("candidates" in example for example in examples):
            batch |= soft_targets(examples, len(self.state.labels), batch["mask"])

        # Terms are matched after the changes above, so a swapped or coined name is listed or not as it would be.
        if self.state.term_labels and (matcher := self.matcher(tokenizer)):
            terms = term_tags(rows, matcher, self.state.term_labels, own.term_dropout, random)
            batch["terms"] = pad([row.tolist() for row in terms], rounded=True)
        return batch

    def head(self, backbone: "Encoder") -> "Head":
        from .head import TaggerHead

        for name in ("terms", "patterns"):
            if getattr(self.settings.spans, name) is not None:
                raise UserError(f"--spans.{name} can't be stored with a model. Give `fit` the option --{name}.")
        if self.settings.spans.redact:
            raise UserError("--spans.redact can't be stored with a model. Give `predict` the option --redact.")
        state = self.state
        return TaggerHead(backbone, len(state.labels), self.settings.tagger, self.levels, len(state.term_labels))

    def calibrate(self, records: list[Record], predictor: Predictor[TaggerBackend]) -> None:
        """Keep the document memory if it mends more labels than it spoils, and fit the scores."""
        gold = [span_set(record) for record in records]

        def hits(found: list[list[Found]]) -> list[bool]:
            pairs = ((span, wanted) for spans, wanted in zip(found, gold, strict=True) for span in spans)
            return [(span[0], span[1], self.state.labels[span[2]]) in wanted for span, wanted in pairs]

        found = self._find([record["text"] for record in records], predictor, self.matcher(predictor.tokenizer))
        alone = self._settled(records, found, 0.0)
        remembered = self._settled(records, found, VOTE_WEIGHT)
        helps = sum(hits(remembered)) > sum(hits(alone)) + 1
        self.state.document_memory = VOTE_WEIGHT if helps else 0.0

        chosen = remembered if helps else alone
        probabilities = [span[4] for spans in chosen for span in spans]
        prior = (_PRIOR_SLOPE, _PRIOR_INTERCEPT_PER_COST * self.settings.tagger.miss_cost)
        self.state.calibration = fit_calibration(probabilities, hits(chosen), prior, _PRIOR_SPREAD)

    def predict(self, records: list[Record], predictor: Predictor[TaggerBackend]) -> list[Record]:
        matcher = self.matcher(predictor.tokenizer)
        found = self._find([record["text"] for record in records], predictor, matcher)
        return self._predictions(records, found, predictor, matcher)

    def uncertainty(
        self, records: list[Record], predictor: Predictor[TaggerBackend]
    ) -> list[tuple[Record, np.ndarray]]:
        """Each record's prediction and, for each of its words, the probability that the likeliest tag is wrong."""
        matcher = self.matcher(predictor.tokenizer)
        windowed = WindowedTexts([record["text"] for record in records], predictor.tokenizer)
        decoded, uncertainties = predictor.backend.tag_with_uncertainty(
            windowed.rows, self.term_features(windowed.rows, matcher)
        )
        predictions = self._predictions(records, windowed.spans(decoded), predictor, matcher)
        return list(zip(predictions, windowed.by_word(uncertainties), strict=True))

    def score(self, predicted: list[Record], gold: list[Record]) -> Scores:
        return span_scores(predicted, gold)

    def above(self, prediction: Record, min_score: float) -> Record:
        return prediction | {"spans": [span for span in prediction["spans"] if score_of(span) >= min_score]}

    @property
    def is_redacting(self) -> bool:
        return self.settings.spans.redact

    def redacted(self, output: Record) -> Record:
        return redacted(output)

    def judged(self, predicted: list[Record], gold: list[Record]) -> Judged:
        wanted = list(map(span_set, gold))
        found = [
            (score_of(span), (span["start"], span["end"], span["label"]) in own)
            for record, own in zip(scorable(predicted, gold), wanted, strict=True)
            for span in record["spans"]
        ]
        return Judged("spans", found, sum(map(len, wanted)))

    def matcher(self, tokenizer: Tokenizer) -> Matcher | None:
        """Of the list that this call was given, or else of the model's own."""
        if self.settings.spans.terms is not None:
            table = table_of(self.settings.spans.terms)
        elif self.state.terms_tsv:
            table = stored_table(self.state.terms_tsv)
        else:
            return None
        return matcher_of(table, self.state.labels, tokenizer.splitter.cuts)

    def term_features(self, rows: list[list[str]], matcher: Matcher | None) -> list[np.ndarray] | None:
        """The term feature, for a head that reads it."""
        return term_tags(rows, matcher, self.state.term_labels) if matcher and self.state.term_labels else None

    def _find(
        self, texts: list[str], predictor: Predictor[TaggerBackend], matcher: Matcher | None
    ) -> list[list[Found]]:
        """The model's spans in each text, level by level."""
        if not self.state.term_labels:
            return predictor.backend.tag_texts(texts)
        windowed = WindowedTexts(texts, predictor.tokenizer)
        return windowed.spans(predictor.backend.tag(windowed.rows, self.term_features(windowed.rows, matcher)))

    def _settled(self, records: list[Record], found: list[list[Found]], memory: float) -> list[list[Found]]:
        """In order, with the levels merged. A nested name has two labels by right, so only flat ones are voted on."""
        if self.levels > 1:
            return [merge_levels(spans, self.state.tangled) for spans in found]
        return with_memory(records, found, memory) if memory else found

    def _predictions(
        self,
        records: list[Record],
        found: list[list[Found]],
        predictor: Predictor[TaggerBackend],
        matcher: Matcher | None,
    ) -> list[Record]:
        memory = self.settings.spans.document_memory
        found = self._settled(records, found, self.state.document_memory if memory is None else memory)
        texts = [record["text"] for record in records]
        labels = self.state.labels
        # The head can't weigh a term whose label it has no feature for, so that term is added as it is.
        listing = None
        if matcher and (unweighed := set(matcher.labels).difference(self.state.term_labels)):
            listing = Listing(matcher, unweighed, self.levels > 1, predictor.min_score)
        predictions = predictor.backend.predictions(texts, found, labels, self.state.calibration, listing)
        if asked := [*(self.settings.spans.patterns or ()), *self.state.patterns]:
            patterns = Patterns(asked, labels)
            for prediction, text in zip(predictions, texts, strict=True):
                prediction["spans"] = patterns.added_to(prediction["spans"], text, covers_all=self.is_redacting)
        return predictions
