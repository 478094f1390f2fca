"""What NER and sentiment have in common."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from toolkit.config import limits
from toolkit.data.batching import by_length
from toolkit.data.reader import Reader
from toolkit.data.rows import Record, Report, Row, Scores
from toolkit.decoding.predictor import Predictor
from toolkit.decoding.viterbi import forward_backward, stretch_probabilities, viterbi
from toolkit.errors import UserError
from toolkit.task import Task
from toolkit.text.padding import pad
from toolkit.text.tokenizer import Arrays, Tokenizer

from .augment import blend_names, recase, swap_spans
from .examples import tagged_examples
from .formats.reader import TaggingReader
from .formats.records import pre_split, span, tagged_record, word_offsets
from .metric import TaggingDiagnostics, span_scores
from .schema import TaggingSchema
from .schemes import spans_from_ids, tag_ids
from .settings import TaggingSettings, TaggingState
from .view import TaggingView
from .windows import windows

if TYPE_CHECKING:
    from toolkit.nn import Encoder, Head

PREDICTION_TOKENS = 2048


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

    reader: Reader = TaggingReader()
    schema_type = TaggingSchema
    diagnostics = TaggingDiagnostics()
    view = TaggingView()
    settings_type = TaggingSettings
    state_type = TaggingState

    def record(self, row: Row, report: Report) -> Record:
        return tagged_record(row.values, report, self.join_bare)

    def input(self, values: Record) -> Record:
        values = {"tokens": values["words"], **values} if "words" in values else values
        split = pre_split(values) if "tokens" in values and "text" not in values else {}
        record = super().input({k: v for k, v in values.items() if k not in ("raw_text", "prefixed", "words")} | split)
        kept = {"sentence_id": values["sentence_id"]} if "sentence_id" in values else {}
        return kept | record | (split or word_offsets(values, record["text"]))

    def prepare(self, records: Iterable[Record]) -> None:
        known = self.state.labels
        mentions = Counter((span["label"], span["text"]) for record in records for span in record["spans"])
        found = {label for label, _ in mentions}
        self.state.novelty = round(sum(number == 1 for number in mentions.values()) / max(mentions.total(), 1), 3)
        self.state.labels = known + sorted(found.difference(known))
        if not self.state.labels:
            raise UserError("The training data has no labelled span. Check its labels with `convert`.")
        if len(self.state.labels) > limits.LABELS:
            raise UserError(
                f"The training data has {len(found):,} labels, and the limit is {limits.LABELS}. If they are the "
                "wrong column, choose another with --columns tag=N."
            )

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterable[tuple[Record, int]]:
        return tagged_examples(
            record,
            tokenizer.split_words(record["text"]),
            {label: index for index, label in enumerate(self.state.labels)},
            report,
        )

    def collate(self, examples: list[Record], tokenizer: Tokenizer, random: np.random.Generator) -> Arrays:
        own = self.settings.tagger
        for change, share in ((swap_spans, own.swap_spans), (blend_names, own.blend_names), (recase, own.recase)):
            examples = change(examples, share, random) if share else examples
        tags = pad([tag_ids(example["spans"], len(example["words"])) for example in examples], rounded=True)
        return tokenizer.by_word([example["words"] for example in examples], rounded=True) | {"tags": tags}

    def head(self, backbone: "Encoder") -> "Head":
        from .head import TaggerHead

        return TaggerHead(backbone, len(self.state.labels), self.settings.tagger)

    def predict(self, records: list[Record], predictor: Predictor) -> list[Record]:
        texts = [record["text"] for record in records]
        words = [predictor.tokenizer.split_words(text) for text in texts]
        parts = [(index, window) for index, text in enumerate(texts) for window in windows(text, words[index])]
        rows = [words[index].words[window.start : window.stop] for index, window in parts]
        predictor.tokenizer.learn_words(rows)
        found: list[list[tuple[int, int, int, float]]] = [[] for _ in records]
        batches = [batch.tolist() for batch in by_length([len(row) for row in rows], PREDICTION_TOKENS)]
        decoded = predictor.runner.map(lambda chosen: _decode([rows[number] for number in chosen], predictor), batches)
        for chosen, of_batch in zip(batches, decoded, strict=True):
            for row, first, last, label, score in of_batch:
                index, window = parts[chosen[row]]
                if window.own_start <= window.start + first < window.own_stop:
                    found[index].append((window.start + first, window.start + last, label, score))
        labels, predictions = self.state.labels, []
        for text, (_, starts, ends), spans in zip(texts, words, found, strict=True):
            kept, reached = [], -1
            for first, last, label, score in sorted(spans):
                if first > reached:  # overlapping windows may each see a span at their seam
                    kept.append(span(text, starts[first], ends[last], labels[label]) | {"score": score})
                    reached = last
            predictions.append({"spans": kept})
        return predictions

    def score(self, predicted: list[Record], gold: list[Record]) -> Scores:
        return span_scores(predicted, gold)


def _decode(rows: list[list[str]], predictor: Predictor) -> Iterator[tuple[int, int, int, int, float]]:
    """Each span's row, first and last word, label and probability."""
    outputs = predictor.encode(predictor.tokenizer.by_word(rows))
    emissions, transitions, lengths = outputs["emissions"], outputs["transitions"], np.array([len(row) for row in rows])
    tags = viterbi(emissions, transitions, lengths)
    spans = spans_from_ids(tags)
    if not len(spans[0]):
        return iter(())
    scores = stretch_probabilities(forward_backward(emissions, transitions, lengths), transitions, tags, *spans[:3])
    return zip(*(column.tolist() for column in (*spans, scores.round(4))), strict=True)
