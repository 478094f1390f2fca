"""Question answering: a span of the context, or no answer."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import exp
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from toolkit.data.offsets import covering
from toolkit.data.rows import Fields, Record, Report, Row, text_field
from toolkit.data.sources import Source
from toolkit.data.tokenizer import Arrays, Tokenizer
from toolkit.data.words import split_sentences, split_words
from toolkit.errors import BadRecord, Skipped
from toolkit.settings import ReadOptions
from toolkit.task import Predictor, Scores, Task, batch_for, epochs_for

from .drawing import draw_answer
from .formats import placed_answers, question_rows
from .matching import stems, window_priors
from .metric import answer_scores, question_score
from .reading import QUESTION_WORDS, read, split_context, window_arrays, window_bounds
from .settings import AnswerSettings, ReaderSettings

if TYPE_CHECKING:
    from toolkit.nn import Backbone, Head

    from .datamodule import QaDataModule

__all__ = ["QaTask"]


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
            "reader": {"hide_spelling": 0.5 if pretrained else 0.2, "likeness": pretrained},
        }

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterator[tuple[Record, int]]:
        (words, sentences), question = split_context(record["context"]), split_words(record["question"]).words
        if len(question) > QUESTION_WORDS:
            report.note(f"truncated, as the question is over {QUESTION_WORDS} words")
        first, stop = (
            covering(words, *(record["answers"][0][key] for key in ("start", "end"))) if record["answers"] else (0, 0)
        )
        windows = window_bounds(len(words.words), self.settings["reader"].window)
        holding = [window for window in windows if window[0] <= first < stop <= window[1]]
        if record["answers"] and not holding:
            report.note("not trained on, as the answer doesn't fit in one --reader.window")
            return
        # Of a long context's other windows, the one most like the question teaches the most.
        others = [(start, end) for start, end in windows if end <= first or start >= stop]
        priors: Any = window_priors([words.words[start:end] for start, end in others], question) if others else ()
        for start, end in holding + [others[index] for index in np.argsort(priors)[-1:]]:
            answer = [first - start + 1, stop - start] if (start, end) in holding else [0, 0]
            context = {"words": words.words[start:end], "sentences": sentences[start:end].tolist()}
            yield context | {"question": question[:QUESTION_WORDS], "answer": answer}, end - start

    def arrays(self, examples: list[Record], tokenizer: Tokenizer, random: np.random.Generator) -> Arrays:
        # A window must know when the answer is elsewhere, or the windows of a long document couldn't be compared.
        for index in np.flatnonzero(random.random(len(examples)) < self.settings["reader"].other_contexts):
            if (other := examples[index - 1])["words"] != examples[index]["words"]:
                examples[index] = examples[index] | {"question": other["question"], "answer": [0, 0]}
        return window_arrays(examples, tokenizer, True) | {"answers": np.array([one["answer"] for one in examples])}

    def head(self, backbone: "Backbone") -> "Head":
        from .head import ReaderHead

        return ReaderHead(backbone, self.settings["reader"])

    def predict(self, records: list[Record], predictor: Predictor) -> list[Record]:
        threshold, n_best, predictions = self.state["threshold"], self.settings["answers"].n_best, []
        readings = read(records, predictor, self.settings["reader"], n_best)
        for record, (answers, margin, attention) in zip(records, readings, strict=True):
            declined = not answers or (threshold is not None and margin < threshold)
            prediction: Record = {"answers": answers[:1]}
            if declined:
                prediction = {"answers": [], "score": round(1 / (1 + exp(min(margin - (threshold or 0), 30))), 4)}
            if n_best > 1:
                prediction["alternatives"] = answers[not declined :][: n_best - 1]
            if len(record["question"]) > QUESTION_WORDS and len(split_words(record["question"]).words) > QUESTION_WORDS:
                prediction["truncated"] = True
            predictions.append(prediction | ({"attention": attention} if attention else {}))
        return predictions

    def tune(self, records: list[Record], predictor: Predictor) -> None:
        """The margin under which "no answer" gives the best F1."""
        if self.state["threshold"] is None:
            return
        readings = read(records, predictor, self.settings["reader"])
        pairs = sorted(zip(readings, records, strict=True), key=lambda pair: pair[0].margin)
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
        return draw_answer(record)

    def plain_text(self, record: Record) -> str:
        return record["answers"][0]["text"] if record["answers"] else ""

    def display(self, record: Record) -> list[tuple[str, str]]:
        shown = [(answer["text"], f"{answer['score']:.2f}") for answer in record["answers"]]
        others = [(f"\n  or: {other['text']} [{other['score']:.2f}]", "") for other in record.get("alternatives", [])]
        return [(record["question"] + "  ", ""), *(shown or [("no answer", f"{record['score']:.2f}")]), *others]

    def data_module(self) -> type["QaDataModule"]:
        from .datamodule import QaDataModule

        return QaDataModule


def _unasked_words(record: Record) -> str:
    """What the sentence most like the question says beyond it."""
    asked = set(stems(split_words(record["question"]).words))
    sentences = [split_words(record["context"][start:end]).words for start, end in split_sentences(record["context"])]
    best = max(sentences, key=lambda words: len(asked.intersection(stems(words))))
    return " ".join(word for word, stem in zip(best, stems(best), strict=True) if stem not in asked)
