"""What NER and sentiment have in common."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from toolkit import limits
from toolkit.data.batching import by_length, pad
from toolkit.data.rows import Fields, Record, Report, Row
from toolkit.data.sources import Source
from toolkit.data.tokenizer import Arrays, Tokenizer
from toolkit.data.words import split_words
from toolkit.decoding.chain import forward_backward, stretch_probabilities, viterbi
from toolkit.errors import UserError
from toolkit.settings import ReadOptions, setting
from toolkit.tagging import label_studio
from toolkit.tagging.augment import blend_names, recase, swap_spans
from toolkit.tagging.baseline import look_up
from toolkit.tagging.conll import conll_lines
from toolkit.tagging.examples import tagged_examples
from toolkit.tagging.files import tagged_rows
from toolkit.tagging.metric import confusion_table, span_scores, span_set
from toolkit.tagging.records import pre_split, span, tagged_record, word_offsets
from toolkit.tagging.schemes import spans_from_ids, tag_ids
from toolkit.tagging.windows import windows
from toolkit.task import Predictor, Scores, Task, batch_for, epochs_for
from toolkit.views.drawings import marked_text

if TYPE_CHECKING:
    from toolkit.nn import Backbone, Head

PREDICTION_TOKENS = 2048


@dataclass(frozen=True)
class TaggerSettings:
    """The CRF tagger of ner and sentiment."""

    hide_spelling: float = setting(0.5, "share of words trained on without their pieces and affixes", ge=0, le=1)
    hide_word: float = setting(0.1, "share of words trained on by their shape alone", ge=0, le=1)
    swap_spans: float = setting(0.0, "share of spans trained on with another span's words", ge=0, le=1)
    blend_names: float = setting(0.0, "share of spans trained on with a newly coined name", ge=0, le=1)
    recase: float = setting(0.0, "share of sentences trained on in lower case or in capitals", ge=0, le=1)
    adversarial: float = setting(0.0, "size of the worst-case noise on the input; doubles a step's cost", ge=0, le=1)
    miss_cost: float = setting(1.0, "extra cost of missing a span's word; more gives more recall", ge=0, le=20)


class TaggingTask(Task):
    fields: ClassVar[Mapping[str, Sequence[str]]] = {
        "text": ("sentence", "content", "document", "review"),
        "spans": ("entities", "aspects"),
        "tokens": ("token", "words", "word", "form"),
        "tags": ("ner_tags", "tag", "ner_tag", "labels", "label", "ner", "entity", "polarity", "sentiment"),
        "sentence_id": ("sentence_#", "sentence#", "sent_id", "sentence_idx", "sentence_no", "sentence_number"),
    }
    groups: ClassVar[Mapping[str, type]] = {"tagger": TaggerSettings}
    main_metric = "f1"
    #: Whether neighbouring words with the same bare label are one span.
    join_bare: ClassVar[bool]

    def file_rows(self, path: Path, encoding: str, fields: Fields) -> Iterator[Row]:
        return tagged_rows(path, encoding, fields)

    def rows(self, source: Source, options: ReadOptions, fields: Fields) -> Iterator[Row]:
        for path in source.paths:
            yield from label_studio.unwrap(self.file_rows(path, options.encoding, fields), fields)

    def input_rows(self, source: Source, options: ReadOptions, fields: Fields) -> Iterator[Row]:
        for path in source.paths:
            yield from label_studio.unwrap(tagged_rows(path, options.encoding, fields, labelled=False), fields)

    def record(self, row: Row, report: Report) -> Record:
        return tagged_record(row.values, report, self.join_bare)

    def input(self, values: Record) -> Record:
        values = {"tokens": values["words"], **values} if "words" in values else values
        split = pre_split(values) if "tokens" in values and "text" not in values else {}
        record = super().input({k: v for k, v in values.items() if k not in ("raw_text", "prefixed", "words")} | split)
        kept = {"sentence_id": values["sentence_id"]} if "sentence_id" in values else {}
        return kept | record | (split or word_offsets(values, record["text"]))

    def gold(self, record: Record) -> Any:
        return [(span["text"].split(), span["label"]) for span in record["spans"]]

    def labels(self, record: Record) -> Iterable[str]:
        return [span["label"] for span in record["spans"]]

    def prepare(self, records: Iterable[Record]) -> None:
        known = self.state.get("labels", [])
        mentions = Counter((span["label"], span["text"]) for record in records for span in record["spans"])
        found = {label for label, _ in mentions}
        # The share of spans that occur once estimates the share of new ones to come (Good 1953).
        self.state["novelty"] = round(sum(number == 1 for number in mentions.values()) / max(mentions.total(), 1), 3)
        self.state["labels"] = known + sorted(found.difference(known))
        if not self.state["labels"]:
            raise UserError("The training data has no labelled span. Check its labels with `convert`.")
        if len(self.state["labels"]) > limits.LABELS:
            raise UserError(
                f"The training data has {len(found):,} labels, and the limit is {limits.LABELS}. If they are the "
                "wrong column, choose another with --columns tag=N."
            )

    def defaults(self, records: int, words: int, pretrained: bool) -> dict[str, Any]:
        small, novelty = words < 150_000, self.state["novelty"]
        tagger = {
            "hide_spelling": round(0.5 + 0.5 * novelty, 2) if pretrained else 0.2,
            "hide_word": 0.06,
            "swap_spans": 0.2 if self.join_bare and small else 0.0,
            "adversarial": 0.08 if small else 0.0,
            "miss_cost": round(7 * novelty**2, 1),
        }
        return {
            "epochs": epochs_for(words, 5_000_000, 3, 25),
            "backbone": {"vocabulary": 3000},
            "training": {"batch_tokens": batch_for(words, 2000), "average": 0.15},
            "tagger": tagger,
        }

    def sample_defaults(self) -> dict[str, Any]:
        return {"epochs": 12, "tagger": {"adversarial": 0.0}}

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterable[tuple[Record, int]]:
        return tagged_examples(record, {label: index for index, label in enumerate(self.state["labels"])}, report)

    def arrays(self, examples: list[Record], tokenizer: Tokenizer, random: np.random.Generator) -> Arrays:
        own = self.settings["tagger"]
        for change, share in ((swap_spans, own.swap_spans), (blend_names, own.blend_names), (recase, own.recase)):
            examples = change(examples, share, random) if share else examples
        tags = pad([tag_ids(example["spans"], len(example["words"])) for example in examples], rounded=True)
        return tokenizer.by_word([example["words"] for example in examples], rounded=True) | {"tags": tags}

    def head(self, backbone: "Backbone") -> "Head":
        from toolkit.tagging.head import TaggerHead

        return TaggerHead(backbone, len(self.state["labels"]), self.settings["tagger"])

    def predict(self, records: list[Record], predictor: Predictor) -> list[Record]:
        texts = [record["text"] for record in records]
        words = [split_words(text) for text in texts]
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
        labels, predictions = self.state["labels"], []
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

    def wrongness(self, predicted: Record, gold: Record) -> float:
        return len(span_set(predicted) ^ span_set(gold))

    def confusions(self, predicted: list[Record], gold: list[Record]) -> list[list[Any]]:
        return confusion_table(predicted, gold)

    def exporters(self) -> Mapping[str, Callable[[Iterable[Record]], Iterator[str]]]:
        return {"conll": conll_lines}

    def baseline(self, train: Iterable[Record], records: list[Record]) -> tuple[str, list[Record]]:
        return "look-up", look_up(train, records)

    def draw(self, record: Record) -> str:
        return marked_text(record["text"], record["spans"])

    def plain_text(self, record: Record) -> str:
        return "".join(f"[{text}]({label})" if label else text for text, label in self.display(record))

    def display(self, record: Record) -> list[tuple[str, str]]:
        text, stretches, position = record["text"], [], 0
        for found in record["spans"]:
            stretches += [(text[position : found["start"]], ""), (found["text"], found["label"])]
            position = found["end"]
        return [*stretches, (text[position:], "")]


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
