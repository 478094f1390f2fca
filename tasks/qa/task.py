"""Question answering: a span of the context, or no answer."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import exp
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from toolkit.config.defaults import Validation, Workload, batch_for, epochs_for, situational_defaults
from toolkit.config.settings import merge
from toolkit.data.retrieval import Documents, read_documents
from toolkit.decoding.calibration import calibrated_score, fit_calibration
from toolkit.decoding.predictor import Predictor
from toolkit.errors import BadRecord, Skipped, UserError
from toolkit.io.records import Schema
from toolkit.io.rows import SOFT_LABELS, Record, Report, Row, Scores, missing, score_of, text_field
from toolkit.task import Judged, Task
from toolkit.text.offsets import covering
from toolkit.text.tokenizer import Arrays, Tokenizer
from toolkit.text.words import Words

from .documents import read_from
from .formats.answers import placed_answers
from .formats.parser import QaParser
from .matching import window_priors
from .metric import QaDiagnostics, answer_scores, question_score
from .reading import QUESTION_WORDS, ReaderBackend, Reading, read, split_context, window_arrays, window_bounds
from .settings import QaSettings, QaState
from .view import QaView

if TYPE_CHECKING:
    from toolkit.nn import Encoder, Head


class QaSchema(Schema):
    def group(self, record: Record) -> str:
        return super().group({"question": record["context"]})

    def gold(self, record: Record) -> Any:
        return sorted({answer["text"] for answer in record["answers"]})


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

    parser = QaParser()
    schema_type = QaSchema
    backend_type = ReaderBackend
    validation = Validation(records=1500)
    public_set = "squad"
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

    def defaults(self, workload: Workload) -> dict[str, Any]:
        own = {
            # With many questions, a smaller model from nothing learns more in the same time.
            "init": "auto" if workload.records <= 2000 else "none",
            # A pretrained backbone is three times the work for each word, and has less to learn.
            "epochs": epochs_for(workload.words, 5_000_000 if workload.is_pretrained else 16_000_000, 3, 15),
            "backbone": {"hidden": 96, "layers": 1, "vocabulary": 4000, "dropout": 0.25},
            "training": {"batch_tokens": batch_for(workload.words // 2, 5000)},
            "reader": {"hide_spelling": 0.5 if workload.has_vectors else 0.2, "likeness": workload.has_vectors},
        }
        return merge(own, situational_defaults(workload))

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
            example = context | {"question": question[:QUESTION_WORDS], "answer": answer}
            if answer[0] and record.get(SOFT_LABELS):
                example["candidates"] = _candidates_within(record[SOFT_LABELS], words, start, end)
            yield example, end - start

    def arrays(self, examples: list[Record], tokenizer: Tokenizer, random: np.random.Generator) -> Arrays:
        # A window must know when the answer is elsewhere, or the windows of a long document couldn't be compared.
        for index in np.flatnonzero(random.random(len(examples)) < self.settings.reader.other_contexts):
            if (other := examples[index - 1])["words"] != examples[index]["words"]:
                examples[index] = examples[index] | {"question": other["question"], "answer": [0, 0]}
        arrays = window_arrays(examples, tokenizer, True) | {"answers": np.array([one["answer"] for one in examples])}
        if any("candidates" in example for example in examples):
            arrays["answer_probabilities"] = answer_probabilities(examples, arrays["mask"].shape[1])
        return arrays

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

    def uncertainty(self, records: list[Record], predictor: Predictor) -> list[tuple[Record, float]]:
        predictions = self.predict(records, predictor)
        return [(own, 1.0 - score_of(own["answers"][0] if own["answers"] else own)) for own in predictions]

    def above(self, prediction: Record, min_score: float) -> Record:
        """An answer that is left out becomes "no answer", which is as likely as it wasn't."""
        found = prediction["answers"]
        lists = (key for key in ("answers", "alternatives") if key in prediction)
        kept = {key: [one for one in prediction[key] if score_of(one) >= min_score] for key in lists}
        declined = {"score": round(1 - score_of(found[0]), 4)} if found and not kept["answers"] else {}
        return prediction | kept | declined

    def judged(self, predicted: list[Record], gold: list[Record]) -> Judged:
        found = [
            (score_of(ours["answers"][0]), question_score(ours["answers"], theirs["answers"])[0] == 1)
            for ours, theirs in zip(predicted, gold, strict=True)
            if ours["answers"]
        ]
        return Judged("answers", found, sum(bool(record["answers"]) for record in gold))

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


def _candidates_within(candidates: list[list[Any]], words: Words, start: int, end: int) -> list[list[Any]]:
    """A teacher's answers in one window, by the head's positions. 0 stands for "no answer"."""
    spans = [(*covering(words, first, last), probability) for first, last, probability in candidates]
    inside = [[first + 1 - start, stop - start, own] for first, stop, own in spans if start <= first < stop <= end]
    return [*inside, [0, 0, max(1 - sum(probability for _, _, probability in spans), 0)]]


def answer_probabilities(examples: Sequence[Record], words: int) -> np.ndarray:
    """(B, 2, 1 + T). A question that was swapped for one with no answer keeps none of its candidates."""
    probabilities = np.zeros((len(examples), 2, 1 + words), np.float32)
    for row, example in enumerate(examples):
        is_soft = "candidates" in example and example["answer"][0]
        for start, end, probability in example["candidates"] if is_soft else [[*example["answer"], 1]]:
            probabilities[row, [0, 1], [start, end]] += probability
    return probabilities / probabilities.sum(2, keepdims=True)


def _best_threshold(pairs: list[tuple[Reading, Record]]) -> float:
    """The margin under which "no answer" gives the best F1 against these gold records."""
    pairs = sorted(pairs, key=lambda pair: pair[0].margin)
    gains = [(not gold["answers"]) - question_score(ours.answers, gold["answers"])[1] for ours, gold in pairs]
    margins = np.clip([reading.margin for reading, _ in pairs], -50, 50)
    cuts = np.concatenate([[margins[0] - 1], (margins[:-1] + margins[1:]) / 2, [margins[-1] + 1]])
    return float(cuts[np.argmax(np.cumsum([0, *gains]))])
