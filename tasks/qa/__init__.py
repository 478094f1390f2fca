"""Question answering: a span of the context, or no answer."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import exp
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from toolkit.data.batching import by_length
from toolkit.data.offsets import covering
from toolkit.data.rows import Fields, Record, Report, Row, text_field
from toolkit.data.sources import Source
from toolkit.data.tokenizer import Arrays, Tokenizer
from toolkit.data.words import Words, split_sentences, split_words
from toolkit.decoding.spans import best_spans
from toolkit.errors import BadRecord, Skipped
from toolkit.settings import ReadOptions, setting
from toolkit.task import Predictor, Scores, Task, batch_for, epochs_for
from toolkit.views import drawings

from .formats import placed_answers, question_rows
from .matching import FEATURES, match_features, sentence_numbers, stems, window_priors
from .metric import answer_scores, question_score

if TYPE_CHECKING:
    from toolkit.nn import Backbone, Head

    from .datamodule import QaDataModule

__all__ = ["QaTask"]

QUESTION_WORDS = 100
PREDICTION_TOKENS = 6000


@dataclass(frozen=True)
class ReaderSettings:
    """The reader of qa."""

    hidden: int = setting(96, "width of each direction of the layer after the backbone", ge=1, le=4096)
    window: int = setting(320, "words of the context that are read at once; windows overlap by a quarter", ge=16)
    longest_answer: int = setting(30, "most words of an answer", ge=1, le=1000)
    other_contexts: float = setting(0.04, "share of questions trained on with a context that isn't theirs", ge=0, lt=1)
    hide_spelling: float = setting(0.5, "share of words trained on without their pieces and affixes", ge=0, le=1)
    hide_word: float = setting(0.1, "share of words trained on by their shape alone", ge=0, le=1)


@dataclass(frozen=True)
class AnswerSettings:
    """The answers of qa."""

    n_best: int = setting(1, "outputs to give; all but the best go under `alternatives`", ge=1, le=1000)


class Reading(NamedTuple):
    """What the reader found for one question. `margin` is the best answer's log-odds against no answer."""

    answers: list[Record]
    margin: float
    attention: Record | None


@lru_cache(maxsize=2)
def _split(context: str) -> tuple[Words, np.ndarray]:
    """Questions on one context usually follow each other."""
    words = split_words(context)
    return words, sentence_numbers(context, words)


class QaTask(Task):
    fields: ClassVar[Mapping[str, Sequence[str]]] = {
        "question": ("query", "questions", "q"),
        "context": ("passage", "paragraph", "document", "text", "story"),
        "answers": ("answer", "answer_text"),
        "answer_start": ("start",),
        "is_impossible": (),
        "plausible_answers": (),
    }
    inputs = ("question", "context")
    groups: ClassVar[Mapping[str, type]] = {"reader": ReaderSettings, "answers": AnswerSettings}
    prediction_group = "answers"
    main_metric = "f1"
    public_set = "squad"
    validation_records = 1500

    def rows(self, source: Source, options: ReadOptions, fields: Fields) -> Iterator[Row]:
        return question_rows(super().rows(source, options, fields))

    def record(self, row: Row, report: Report) -> Record:
        record = self.input(row.values)
        if not record["context"].strip() or not record["question"].strip():
            raise Skipped("the question or the context is empty")
        return record | {"answers": placed_answers(row.values, record["context"], report)}

    def input(self, values: Record) -> Record:
        if "context" not in values and "question" in values:
            raise BadRecord("a question needs its context. Give --context TEXT, or records with a context column.")
        return self.other_keys(values) | {name: text_field(values, name) for name in ("context", "question")}

    def group(self, record: Record) -> str:
        return super().group({"question": record["context"]})

    def gold(self, record: Record) -> Any:
        return sorted({answer["text"] for answer in record["answers"]})

    def prepare(self, records: Iterable[Record]) -> None:
        # Until `tune` has chosen, "no answer" is said where it is the more likely.
        can_decline = self.state.get("threshold") is not None or not all(record["answers"] for record in records)
        self.state["threshold"] = 0.0 if can_decline else None

    def defaults(self, records: int, words: int, pretrained: bool) -> dict[str, Any]:
        return {
            "epochs": epochs_for(words, 16_000_000, 3, 15),
            "backbone": {"hidden": 96, "layers": 1, "vocabulary": 4000, "dropout": 0.25},
            "training": {"batch_tokens": batch_for(words // 2, 5000)},
            "reader": {"hide_spelling": 0.5 if pretrained else 0.2},
        }

    def _windows(self, words: int) -> list[tuple[int, int]]:
        size = self.settings["reader"].window
        starts = range(0, max(words - size // 4, 1), size - size // 4)
        return [(start, min(start + size, words)) for start in starts] if words else []

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterator[tuple[Record, int]]:
        (words, sentences), question = _split(record["context"]), split_words(record["question"]).words
        if len(question) > QUESTION_WORDS:
            report.note(f"truncated, as the question is over {QUESTION_WORDS} words")
        first, stop = (
            covering(words, *(record["answers"][0][key] for key in ("start", "end"))) if record["answers"] else (0, 0)
        )
        windows = self._windows(len(words.words))
        holding = [window for window in windows if window[0] <= first < stop <= window[1]]
        if record["answers"] and not holding:
            report.note("not trained on, as the answer doesn't fit in one --reader.window")
            return
        # Of a long context's other windows, the one most like the question teaches the most.
        others = [(start, end) for start, end in windows if end <= first or start >= stop]
        priors = window_priors([words.words[start:end] for start, end in others], question) if others else []
        for start, end in holding + [others[index] for index in np.argsort(priors)[-1:]]:
            answer = [first - start + 1, stop - start] if (start, end) in holding else [0, 0]
            context = {"words": words.words[start:end], "sentences": sentences[start:end].tolist()}
            yield context | {"question": question[:QUESTION_WORDS], "answer": answer}, end - start

    def _inputs(self, examples: list[Record], tokenizer: Tokenizer, rounded: bool) -> Arrays:
        arrays = tokenizer.by_word([example["words"] for example in examples], rounded)
        questions = tokenizer.by_word([example["question"] for example in examples], rounded)
        arrays |= {f"question_{name}": array for name, array in questions.items()}
        pairs = [match_features(one["words"], np.asarray(one["sentences"]), one["question"]) for one in examples]
        for side, prefix in enumerate(("", "question_")):
            arrays[prefix + "matches"] = np.zeros((*arrays[prefix + "mask"].shape, FEATURES), np.float32)
            arrays[prefix + "matches"][arrays[prefix + "mask"]] = np.concatenate([pair[side] for pair in pairs])
        return arrays

    def arrays(self, examples: list[Record], tokenizer: Tokenizer, random: np.random.Generator) -> Arrays:
        # A window must know when the answer is elsewhere, or the windows of a long document couldn't be compared.
        for index in np.flatnonzero(random.random(len(examples)) < self.settings["reader"].other_contexts):
            if (other := examples[index - 1])["words"] != examples[index]["words"]:
                examples[index] = examples[index] | {"question": other["question"], "answer": [0, 0]}
        return self._inputs(examples, tokenizer, True) | {"answers": np.array([one["answer"] for one in examples])}

    def head(self, backbone: "Backbone") -> "Head":
        from .head import ReaderHead

        return ReaderHead(backbone, self.settings["reader"])

    def _read(self, records: list[Record], predictor: Predictor) -> list[Reading]:
        parts: list[Record] = []
        for index, record in enumerate(records):
            (words, sentences), question = (
                _split(record["context"]),
                split_words(record["question"]).words[:QUESTION_WORDS],
            )
            windows = self._windows(len(words.words)) if question else []
            texts = [words.words[start:end] for start, end in windows]
            for (start, end), text, prior in zip(
                windows, texts, window_priors(texts, question) if texts else (), strict=True
            ):
                place = {
                    "record": index,
                    "starts": words.starts[start:end],
                    "ends": words.ends[start:end],
                    "prior": prior,
                }
                parts.append(place | {"words": text, "sentences": sentences[start:end], "question": question})
        predictor.tokenizer.learn_words(part[side] for part in parts for side in ("words", "question"))
        n_best = self.settings["answers"].n_best
        found: list[list[tuple[float, int, int, float, Record]]] = [[] for _ in records]
        for batch in by_length([len(part["words"]) for part in parts], PREDICTION_TOKENS):
            chosen = [parts[number] for number in batch]
            outputs = predictor.encode(self._inputs(chosen, predictor.tokenizer, False))
            scores, longest = outputs["scores"], self.settings["reader"].longest_answer
            spans = best_spans(scores[:, 0, 1:], scores[:, 1, 1:], longest, 1 if n_best == 1 else 4 * n_best)
            for row, part in enumerate(chosen):
                if predictor.explain:
                    part["attention"] = outputs["attention"][row, : len(part["words"]), : len(part["question"])]
                for first, last, score in zip(*(column[row].tolist() for column in spans), strict=True):
                    if last < len(part["words"]):
                        margin = score - float(scores[row, :, 0].sum())
                        found[part["record"]].append(
                            (score + part["prior"], part["starts"][first], part["ends"][last], margin, part)
                        )
        return [_reading(record, spans, n_best) for record, spans in zip(records, found, strict=True)]

    def predict(self, records: list[Record], predictor: Predictor) -> list[Record]:
        threshold, predictions = self.state["threshold"], []
        for record, (answers, margin, attention) in zip(records, self._read(records, predictor), strict=True):
            declined = not answers or (threshold is not None and margin < threshold)
            prediction: Record = {"answers": answers[:1]}
            if declined:
                prediction = {"answers": [], "score": round(1 / (1 + exp(min(margin - (threshold or 0), 30))), 4)}
            if (n_best := self.settings["answers"].n_best) > 1:
                prediction["alternatives"] = answers[not declined :][: n_best - 1]
            if len(record["question"]) > QUESTION_WORDS and len(split_words(record["question"]).words) > QUESTION_WORDS:
                prediction["truncated"] = True
            predictions.append(prediction | ({"attention": attention} if attention else {}))
        return predictions

    def tune(self, records: list[Record], predictor: Predictor) -> None:
        """The margin under which "no answer" gives the best F1."""
        if self.state["threshold"] is None:
            return
        pairs = sorted(zip(self._read(records, predictor), records, strict=True), key=lambda pair: pair[0].margin)
        gains = [(not gold["answers"]) - question_score(ours.answers, gold["answers"])[1] for ours, gold in pairs]
        margins = np.clip([reading.margin for reading, _ in pairs], -50, 50)
        cuts = np.concatenate([[margins[0] - 1], (margins[:-1] + margins[1:]) / 2, [margins[-1] + 1]])
        self.state["threshold"] = float(cuts[np.argmax(np.cumsum([0, *gains]))])

    def score(self, predicted: list[Record], gold: list[Record]) -> Scores:
        return answer_scores(predicted, gold)

    def beside(self, gold: list[Record]) -> Scores:
        if all(record["answers"] for record in gold):
            return {}
        scores = answer_scores([{"answers": []}] * len(gold), gold)
        return {f"{metric}/always no answer": scores[metric] for metric in ("exact_match", "f1")}

    def baseline(self, train: Iterable[Record], records: list[Record]) -> tuple[str, list[Record]]:
        return "best-matching sentence", [{"answers": [{"text": _unasked_words(record)}]} for record in records]

    def draw(self, record: Record) -> str:
        answer = record["answers"][0] if record["answers"] else record | {"text": "No answer", "start": 0, "end": 0}
        parts = [drawings.paragraph(record["question"]), drawings.lead(answer["text"], answer["score"])]
        if attention := record.get("attention"):
            context, weights = record["context"], np.array(attention["weights"])
            parts.append(
                drawings.heated_text(
                    context, attention["words"], weights.mean(0), range(answer["start"], answer["end"])
                )
            )
            parts.append(drawings.paragraph("Blue is the question's attention over the context.", "note"))
            words = [context[start:end] for start, end in attention["words"]]
            parts.append(
                drawings.folded(
                    "For each word of the question", drawings.grid(attention["question"], words, attention["weights"])
                )
            )
        return "".join(parts)

    def plain_text(self, record: Record) -> str:
        return record["answers"][0]["text"] if record["answers"] else ""

    def display(self, record: Record) -> list[tuple[str, str]]:
        shown = [(answer["text"], f"{answer['score']:.2f}") for answer in record["answers"]]
        others = [(f"\n  or: {other['text']} [{other['score']:.2f}]", "") for other in record.get("alternatives", [])]
        return [(record["question"] + "  ", ""), *(shown or [("no answer", f"{record['score']:.2f}")]), *others]

    def data_module(self) -> type["QaDataModule"]:
        from .datamodule import QaDataModule

        return QaDataModule


def _reading(record: Record, spans: list[tuple[float, int, int, float, Record]], n_best: int) -> Reading:
    if not spans:
        return Reading([], -np.inf, None)
    spans.sort(key=lambda span: (-span[0], span[1], span[2]))
    answers: dict[str, Record] = {}
    for score, start, end, _, _ in spans:
        text = record["context"][start:end]
        answers.setdefault(text.casefold(), {"start": start, "end": end, "text": text, "score": round(exp(score), 4)})
        if len(answers) == n_best:
            break
    *_, margin, part = spans[0]
    attention = None
    if "attention" in part:
        offsets = [list(pair) for pair in zip(part["starts"], part["ends"], strict=True)]
        attention = {
            "question": part["question"],
            "words": offsets,
            "weights": part["attention"].T.astype(float).round(3).tolist(),
        }
    return Reading(list(answers.values()), margin, attention)


def _unasked_words(record: Record) -> str:
    """What the sentence most like the question says beyond it."""
    asked = set(stems(split_words(record["question"]).words))
    sentences = [split_words(record["context"][start:end]).words for start, end in split_sentences(record["context"])]
    best = max(sentences, key=lambda words: len(asked.intersection(stems(words))))
    return " ".join(word for word, stem in zip(best, stems(best), strict=True) if stem not in asked)
