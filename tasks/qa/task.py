"""Question answering: a span of the context, or no answer."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import exp
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from toolkit.data.retrieval import Documents, read_documents
from toolkit.data.rows import Record, Report, Row, Scores, missing, text_field
from toolkit.decoding.calibration import calibrated_score, fit_calibration
from toolkit.decoding.predictor import Predictor
from toolkit.errors import BadRecord, Skipped, UserError
from toolkit.task import Task
from toolkit.text.offsets import covering
from toolkit.text.tokenizer import Arrays, Tokenizer

from .defaults import QaDefaults
from .documents import read_from
from .formats.answers import placed_answers
from .formats.reader import QaReader
from .matching import window_priors
from .metric import QaDiagnostics, answer_scores, question_score
from .reading import QUESTION_WORDS, Reading, read, split_context, window_arrays, window_bounds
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
    inputs: ClassVar[Sequence[str]] = ("question", "context")
    prediction_group = "answers"
    main_metric = "f1"

    #: What questions are answered from, where a call gives `documents`.
    documents: Documents | None = None

    reader = QaReader()
    schema_type = QaSchema
    defaults = QaDefaults()
    diagnostics = QaDiagnostics()
    view = QaView()
    settings_type = QaSettings
    state_type = QaState

    def configure(self, settings: Mapping[str, Any]) -> None:
        super().configure(settings)
        if self.settings.answers.documents is not None:
            self.documents = read_documents(self.settings.answers.documents)
            self.inputs = ("question",)  # type: ignore[misc]

    def record(self, row: Row, report: Report) -> Record:
        if "context" not in row.values:
            raise missing(row.values, "context")
        record = self._with_context(row.values)
        if not record["context"].strip() or not record["question"].strip():
            raise Skipped("the question or the context is empty")
        return record | {"answers": placed_answers(row.values, record["context"], report)}

    def input(self, values: Record) -> Record:
        return super().input(values) if self.documents else self._with_context(values)

    def _with_context(self, values: Record) -> Record:
        if "context" not in values and "question" in values:
            raise BadRecord(
                "a question needs its context. Give --context TEXT, records with a context column, or --documents PATH."
            )
        return self.schema.other_keys(values) | {name: text_field(values, name) for name in ("context", "question")}

    def prepare(self, records: Iterable[Record]) -> None:
        if self.documents:
            raise UserError("A model doesn't store documents. Give --documents to `predict`, `test` or `serve`.")
        # Until `calibrate` has chosen, "no answer" is said where it is the more likely.
        can_decline = self.state.threshold is not None or not all(record["answers"] for record in records)
        self.state.threshold = 0.0 if can_decline else None
        # An earlier model's calibration doesn't hold for new weights.
        self.state.calibration = []
        self.state.no_answer_calibration = []

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterator[tuple[Record, int]]:
        words, sentences = split_context(record["context"], tokenizer.splitter)
        question = tokenizer.split_words(record["question"]).words
        if len(question) > QUESTION_WORDS:
            report.note(f"truncated, as the question is over {QUESTION_WORDS} words")
        first = stop = 0
        if record["answers"]:
            first, stop = covering(words, record["answers"][0]["start"], record["answers"][0]["end"])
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
        questions = [record["question"] for record in records]
        if self.documents:
            readings = read_from(self.documents, questions, predictor, self.settings)
        else:
            readings = read(records, predictor, self.settings.reader, self.settings.answers.n_best)
        predictions = [self._prediction(reading) for reading in readings]
        for question, prediction in zip(questions, predictions, strict=True):
            if len(question) > QUESTION_WORDS and len(predictor.tokenizer.split_words(question).words) > QUESTION_WORDS:
                prediction["truncated"] = True
        return predictions

    def _prediction(self, reading: Reading) -> Record:
        state = self.state
        n_best = self.settings.answers.n_best
        answers = [one | {"score": calibrated_score(one["score"], state.calibration)} for one in reading.answers]
        prediction: Record
        if self._declines(reading):
            score = calibrated_score(self._no_answer_probability(reading), state.no_answer_calibration)
            prediction = {"answers": [], "score": score}
        else:
            prediction = {"answers": [answers.pop(0)]}
        if n_best > 1:
            prediction["alternatives"] = answers[: n_best - 1]
        if reading.attention:
            prediction["attention"] = reading.attention
        return prediction

    def _declines(self, reading: Reading) -> bool:
        threshold = self.state.threshold
        return not reading.answers or (threshold is not None and reading.margin < threshold)

    def _no_answer_probability(self, reading: Reading) -> float:
        return 1 / (1 + exp(min(reading.margin - (self.state.threshold or 0), 30)))

    def calibrate(self, records: list[Record], predictor: Predictor) -> None:
        """Choose when to say "no answer", and make each score the probability of an exact match."""
        pairs = list(zip(read(records, predictor, self.settings.reader), records, strict=True))
        if self.state.threshold is not None:
            self.state.threshold = _best_threshold(pairs)
        answered = [(ours.answers, gold["answers"]) for ours, gold in pairs if not self._declines(ours)]
        self.state.calibration = fit_calibration(
            [ours[0]["score"] for ours, _ in answered], [question_score(ours, gold)[0] == 1 for ours, gold in answered]
        )
        declined = [(ours, gold["answers"]) for ours, gold in pairs if self._declines(ours)]
        self.state.no_answer_calibration = fit_calibration(
            [self._no_answer_probability(ours) for ours, _ in declined], [not gold for _, gold in declined]
        )

    def score(self, predicted: list[Record], gold: list[Record]) -> Scores:
        return answer_scores(predicted, gold)


def _best_threshold(pairs: list[tuple[Reading, Record]]) -> float:
    """The margin under which "no answer" gives the best F1 against these gold records."""
    pairs = sorted(pairs, key=lambda pair: pair[0].margin)
    gains = [(not gold["answers"]) - question_score(ours.answers, gold["answers"])[1] for ours, gold in pairs]
    margins = np.clip([reading.margin for reading, _ in pairs], -50, 50)
    cuts = np.concatenate([[margins[0] - 1], (margins[:-1] + margins[1:]) / 2, [margins[-1] + 1]])
    return float(cuts[np.argmax(np.cumsum([0, *gains]))])
