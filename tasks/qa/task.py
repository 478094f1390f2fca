"""Question answering: a span of the context, or no answer."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import exp
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from toolkit.data.rows import Record, Report, Row, Scores, text_field
from toolkit.decoding.predictor import Predictor
from toolkit.errors import BadRecord, Skipped
from toolkit.task import Task
from toolkit.text.offsets import covering
from toolkit.text.tokenizer import Arrays, Tokenizer

from .defaults import QaDefaults
from .formats import QaReader, placed_answers
from .matching import window_priors
from .metric import QaDiagnostics, answer_scores, question_score
from .reading import QUESTION_WORDS, read, split_context, window_arrays, window_bounds
from .schema import QaSchema
from .settings import QaSettings, QaState
from .view import QaView

if TYPE_CHECKING:
    from toolkit.nn import Encoder, Head


class QaTask(Task[QaSettings, QaState]):
    fields: ClassVar[Mapping[str, Sequence[str]]] = {
        "question": ("query", "questions", "q"),
        "context": ("passage", "paragraph", "document", "text", "story"),
        "answers": ("answer", "answer_text"),
        "answer_start": ("start",),
        "is_impossible": (),
        "plausible_answers": (),
    }
    inputs = ("question", "context")
    prediction_group = "answers"
    main_metric = "f1"

    reader = QaReader()
    schema_type = QaSchema
    defaults = QaDefaults()
    diagnostics = QaDiagnostics()
    view = QaView()
    settings_type = QaSettings
    state_type = QaState

    def record(self, row: Row, report: Report) -> Record:
        record = self.input(row.values)
        if not record["context"].strip() or not record["question"].strip():
            raise Skipped("the question or the context is empty")
        return record | {"answers": placed_answers(row.values, record["context"], report)}

    def input(self, values: Record) -> Record:
        if "context" not in values and "question" in values:
            raise BadRecord("a question needs its context. Give --context TEXT, or records with a context column.")
        return self.schema.other_keys(values) | {name: text_field(values, name) for name in ("context", "question")}

    def prepare(self, records: Iterable[Record]) -> None:
        # Until `calibrate` has chosen, "no answer" is said where it is the more likely.
        can_decline = self.state.threshold is not None or not all(record["answers"] for record in records)
        self.state.threshold = 0.0 if can_decline else None

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterator[tuple[Record, int]]:
        words, sentences = split_context(record["context"], tokenizer.splitter)
        question = tokenizer.split_words(record["question"]).words
        if len(question) > QUESTION_WORDS:
            report.note(f"truncated, as the question is over {QUESTION_WORDS} words")
        first, stop = (
            covering(words, *(record["answers"][0][key] for key in ("start", "end"))) if record["answers"] else (0, 0)
        )
        windows = window_bounds(len(words.words), self.settings.reader.window)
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

    def collate(self, examples: list[Record], tokenizer: Tokenizer, random: np.random.Generator) -> Arrays:
        # A window must know when the answer is elsewhere, or the windows of a long document couldn't be compared.
        for index in np.flatnonzero(random.random(len(examples)) < self.settings.reader.other_contexts):
            if (other := examples[index - 1])["words"] != examples[index]["words"]:
                examples[index] = examples[index] | {"question": other["question"], "answer": [0, 0]}
        return window_arrays(examples, tokenizer, True) | {"answers": np.array([one["answer"] for one in examples])}

    def head(self, backbone: "Encoder") -> "Head":
        from .head import ReaderHead

        return ReaderHead(backbone, self.settings.reader)

    def predict(self, records: list[Record], predictor: Predictor) -> list[Record]:
        threshold, n_best, predictions = self.state.threshold, self.settings.answers.n_best, []
        readings = read(records, predictor, self.settings.reader, n_best)
        for record, (answers, margin, attention) in zip(records, readings, strict=True):
            declined = not answers or (threshold is not None and margin < threshold)
            prediction: Record = {"answers": answers[:1]}
            if declined:
                prediction = {"answers": [], "score": round(1 / (1 + exp(min(margin - (threshold or 0), 30))), 4)}
            if n_best > 1:
                prediction["alternatives"] = answers[not declined :][: n_best - 1]
            question = record["question"]
            if len(question) > QUESTION_WORDS and len(predictor.tokenizer.split_words(question).words) > QUESTION_WORDS:
                prediction["truncated"] = True
            predictions.append(prediction | ({"attention": attention} if attention else {}))
        return predictions

    def calibrate(self, records: list[Record], predictor: Predictor) -> None:
        """The margin under which "no answer" gives the best F1."""
        if self.state.threshold is None:
            return
        readings = read(records, predictor, self.settings.reader)
        pairs = sorted(zip(readings, records, strict=True), key=lambda pair: pair[0].margin)
        gains = [(not gold["answers"]) - question_score(ours.answers, gold["answers"])[1] for ours, gold in pairs]
        margins = np.clip([reading.margin for reading, _ in pairs], -50, 50)
        cuts = np.concatenate([[margins[0] - 1], (margins[:-1] + margins[1:]) / 2, [margins[-1] + 1]])
        self.state.threshold = float(cuts[np.argmax(np.cumsum([0, *gains]))])

    def score(self, predicted: list[Record], gold: list[Record]) -> Scores:
        return answer_scores(predicted, gold)
