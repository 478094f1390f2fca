"""Text classification: one label for each text, or several."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from toolkit.config.defaults import Workload, batch_for, epochs_for, situational_defaults
from toolkit.config.settings import merge
from toolkit.decoding.predictor import Predictor
from toolkit.errors import Skipped, UserError
from toolkit.io.records import Schema
from toolkit.io.rows import SOFT_LABELS, Record, Report, Row, Scores
from toolkit.task import Judged, Task
from toolkit.text.tokenizer import Arrays, Tokenizer
from toolkit.text.words import words_without_offsets

from .formats.cells import given_labels
from .formats.parser import ClassificationParser
from .metric import ClassificationDiagnostics, label_scores, labels_of, scored_labels
from .scoring import ClassifierBackend, cosines_of, familiarity, fit_scores, probabilities, summed_vectors, windows
from .settings import MOST_LABELS, ClassificationSettings, ClassificationState
from .view import ClassificationView

if TYPE_CHECKING:
    from toolkit.nn import Encoder, Head

# Of a long text, a step reads this many windows, drawn anew each time. Prediction reads them all.
_WINDOWS_IN_A_STEP = 8
# `explain` leaves out each word in turn, but in a long window runs of words, so that it is read at most this often.
_OMISSIONS = 32


class ClassificationSchema(Schema):
    def gold(self, record: Record) -> Any:
        return sorted(labels_of(record))

    def labels(self, record: Record) -> Iterable[str]:
        return labels_of(record)

    def stratum(self, record: Record) -> str:
        return next(iter(labels_of(record)), "")


class ClassificationTask(Task[ClassificationSettings, ClassificationState]):
    fields: ClassVar[Mapping[str, Sequence[str]]] = {
        "text": (
            *("sentence", "content", "message", "review", "review_text", "utterance", "comment", "comment_text"),
            *("body", "tweet", "sms", "document", "query", "question", "description", "headline", "title"),
        ),
        "label": ("category", "class", "intent", "topic", "sentiment", "emotion", "target", "choice", "tag"),
        "labels": ("categories", "classes", "intents", "topics", "emotions", "choices", "tags", "cats"),
    }
    main_metric = "macro_f1"

    parser = ClassificationParser()
    schema_type = ClassificationSchema
    backend_type = ClassifierBackend
    diagnostics = ClassificationDiagnostics()
    view = ClassificationView()
    public_set = "banking77"
    settings_type = ClassificationSettings
    prediction_group = "choices"
    state_type = ClassificationState

    # Training.

    def record(self, row: Row, report: Report) -> Record:
        record = self.input(row.values)
        labels = given_labels(row.values)
        if not record["text"].strip():
            raise Skipped("the text is empty")
        return record | labels

    def described_records(self, descriptions: Mapping[str, str]) -> list[Record]:
        """A name such as `card_arrival` is read as the words that it is made of."""
        return [
            {"text": ": ".join(filter(None, (name.replace("_", " "), description))), "label": name}
            for name, description in descriptions.items()
        ]

    def label_names(self) -> list[str]:
        return list(self.state.labels)

    def prepare(self, records: Iterable[Record]) -> None:
        counts: Counter[str] = Counter()
        sizes: Counter[int] = Counter()
        for own in map(labels_of, records):
            counts.update(own)
            sizes[len(own)] += 1
        labels = self.state.labels + sorted(counts.keys() - {*self.state.labels})
        is_multi_label = sizes.keys() != {1} or self.state.is_multi_label
        if len(labels) < 2 - is_multi_label:
            raise UserError(
                f"The training data has no label but {', '.join(labels) or 'none'}. It needs two to choose from."
            )
        if len(labels) > MOST_LABELS:
            raise UserError(
                f"The training data has {len(labels):,} labels, and the limit is {MOST_LABELS:,}. If they are the "
                "wrong column, choose another with --columns label=NAME."
            )
        # A new state, since what an earlier model's validation split said doesn't hold for new weights.
        shares = [round(max(counts[label], 1) / sizes.total(), 8) for label in labels]
        self.state = ClassificationState(labels, shares, is_multi_label, may_have_none=0 in sizes)

    def defaults(self, workload: Workload) -> dict[str, Any]:
        is_pretrained = workload.is_pretrained
        own = {
            "init": "auto",
            "epochs": epochs_for(
                workload.words, 1_200_000 if is_pretrained else 3_000_000, 3, 12 if is_pretrained else 30
            ),
            "backbone": {"layers": 1, "dropout": 0.1 if is_pretrained else 0.2},
            "training": {"batch_tokens": batch_for(workload.words, 2000), "average": 0.3},
        }
        # The classes start where they belong, so they need no more than gentle steps.
        gentle = {"training": {"optimizer": "adamw", "learning_rate": 0.0006, "backbone_rate": 1.0}}
        return merge(own, situational_defaults(workload), gentle if is_pretrained else {})

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterable[tuple[Record, int]]:
        parts = windows(words_without_offsets(record["text"], tokenizer.splitter))
        if not parts:
            report.note("not trained on, as it has no word")
            return []
        targets = dict(record.get(SOFT_LABELS) or dict.fromkeys(labels_of(record), 1.0))
        return [({"windows": parts, "targets": targets}, sum(map(len, parts[:_WINDOWS_IN_A_STEP])))]

    def arrays(self, examples: list[Record], tokenizer: Tokenizer, random: np.random.Generator) -> Arrays:
        rows = []
        owners = []
        for owner, example in enumerate(examples):
            for number in random.permutation(len(example["windows"]))[:_WINDOWS_IN_A_STEP]:
                rows.append(example["windows"][number])
                owners.append(owner)
        shares = np.zeros((len(examples), len(rows)), np.float32)
        shares[owners, np.arange(len(rows))] = list(map(len, rows))

        targets = self._marked([example["targets"] for example in examples])
        if not self.state.is_multi_label:
            targets /= np.maximum(targets.sum(1, keepdims=True), 1e-9)
        log_shares = np.log(np.array(self.state.shares, np.float32))
        batch = {"window_shares": shares / shares.sum(1, keepdims=True), "targets": targets, "log_shares": log_shares}
        return tokenizer.by_word(rows, rounded=True) | batch

    def _marked(self, weights: Sequence[Mapping[str, float]]) -> np.ndarray:
        """(N, L), from each text's labels with their weights. A label that the model lacks is left out."""
        numbers = {label: number for number, label in enumerate(self.state.labels)}
        marked = np.zeros((len(weights), len(numbers)), np.float32)
        for row, own in zip(marked, weights, strict=True):
            for label in own.keys() & numbers.keys():
                row[numbers[label]] = own[label]
        return marked

    def head(self, backbone: "Encoder") -> "Head":
        from .head import ClassifierHead

        return ClassifierHead(
            backbone.width, len(self.state.labels), self.state.is_multi_label, self.settings.classifier
        )

    def calibrate(self, records: list[Record], predictor: Predictor[ClassifierBackend]) -> None:
        numbers, cosines, logits = self.read(records, predictor)
        targets = self._marked([dict.fromkeys(labels_of(records[number]), 1.0) for number in numbers])
        fit_scores(cosines, logits, targets > 0, self.state)

    # Prediction.

    def read(
        self, records: list[Record], predictor: Predictor[ClassifierBackend]
    ) -> tuple[list[int], np.ndarray, np.ndarray]:
        """The numbers of the records that have words, and their cosines and logits, (N, L)."""
        texts = [words_without_offsets(record["text"], predictor.tokenizer.splitter) for record in records]
        numbers = [number for number, words in enumerate(texts) if words]
        if not numbers:
            return [], np.empty((0, len(self.state.labels))), np.empty((0, len(self.state.labels)))
        vectors, classes = summed_vectors([texts[number] for number in numbers], predictor.backend)
        cosines = cosines_of(vectors, classes)
        return numbers, cosines, self.settings.classifier.scale * (cosines - classes.margins)

    def predict(self, records: list[Record], predictor: Predictor[ClassifierBackend]) -> list[Record]:
        state = self.state
        numbers, cosines, logits = self.read(records, predictor)
        scores = probabilities(logits, state) * familiarity(cosines, state)
        chosen = self._several_labels(scores) if state.is_multi_label else self._one_label(scores)
        found = dict(zip(numbers, chosen, strict=True))
        for number in numbers if predictor.explain else ():
            if labels := labels_of(found[number]):
                found[number]["attention"] = self._deciding_words(records[number]["text"], labels[0], predictor)

        nothing: Record = {"labels": [], "scores": {}} if state.is_multi_label else {"label": None, "score": 0.0}
        nothing |= {"alternatives": []} if self.settings.choices.n_best > 1 else {}
        return [found.get(number) or deepcopy(nothing) for number in range(len(records))]

    def _one_label(self, scores: np.ndarray) -> list[Record]:
        best = scores.argmax(1)
        rounded = scores.max(1, initial=0).round(4).tolist()
        predictions = [
            {"label": self.state.labels[own], "score": score} for own, score in zip(best, rounded, strict=True)
        ]
        return self._with_alternatives(predictions, scores)

    def _several_labels(self, scores: np.ndarray) -> list[Record]:
        """Those past their thresholds, the surest first. Where every text has one, the nearest to its own will do."""
        state = self.state
        thresholds = np.maximum(state.thresholds or 0.5, 1e-4)
        predictions = []
        for own in scores:
            passed = np.flatnonzero(own >= thresholds).tolist()
            if not passed and not state.may_have_none:
                passed = [int((own / thresholds).argmax())]
            found = {
                state.labels[label]: round(float(own[label]), 4) for label in sorted(passed, key=lambda n: -own[n])
            }
            predictions.append({"labels": list(found), "scores": found})
        return self._with_alternatives(predictions, scores)

    def _with_alternatives(self, predictions: list[Record], scores: np.ndarray) -> list[Record]:
        wanted = self.settings.choices.n_best - 1
        for prediction, own in zip(predictions, scores, strict=True) if wanted else ():
            given = labels_of(prediction)
            ranked = ((self.state.labels[label], own[label]) for label in np.argsort(-own, kind="stable"))
            others = (
                {"label": label, "score": round(float(score), 4)} for label, score in ranked if label not in given
            )
            prediction["alternatives"] = list(islice(others, wanted))
        return predictions

    def _deciding_words(self, text: str, label: str, predictor: Predictor[ClassifierBackend]) -> Record:
        """How much the label's lead over the others shrinks without each word, as a share of the most that it does."""
        words = predictor.tokenizer.split_words(text)
        parts = windows(words.words)
        pooled, classes = predictor.backend.pool(parts)
        whole = np.array(list(map(len, parts)), np.float32) @ pooled

        def leads(vectors: np.ndarray) -> np.ndarray:
            cosines = cosines_of(vectors, classes)
            own = cosines[:, self.state.labels.index(label)].copy()
            if self.state.is_multi_label:
                return own
            return np.asarray(own - np.delete(cosines, self.state.labels.index(label), 1).max(1))

        losses: list[float] = []
        for window, vector in zip(parts, pooled, strict=True):
            runs = np.array_split(np.arange(len(window)), min(len(window), _OMISSIONS))
            shortened = [window[: run[0]] + window[run[-1] + 1 :] or ["."] for run in runs]
            without = whole + len(window) * (predictor.backend.pool(shortened)[0] - vector)
            losses += np.repeat(leads(whole[None]) - leads(without), list(map(len, runs))).tolist()
        weights = np.maximum(losses, 0) / max(*losses, 1e-9)
        return {
            "words": list(map(list, zip(words.starts, words.ends, strict=True))),
            "weights": weights.round(3).tolist(),
        }

    def above(self, prediction: Record, min_score: float) -> Record:
        kept = {label: score for label, score in scored_labels(prediction).items() if score >= min_score}
        changed: Record = (
            {"labels": list(kept), "scores": kept} if "labels" in prediction else {"label": next(iter(kept), None)}
        )
        if "alternatives" in prediction:
            changed["alternatives"] = [other for other in prediction["alternatives"] if other["score"] >= min_score]
        return prediction | changed

    def uncertainty(self, records: list[Record], predictor: Predictor[ClassifierBackend]) -> list[tuple[Record, float]]:
        predictions = self.predict(records, predictor)
        return [(own, 1.0 - min(scored_labels(own).values(), default=0.5)) for own in predictions]

    def categories(self, output: Record) -> dict[str, float]:
        others = {other["label"]: other["score"] for other in output.get("alternatives", ())}
        return dict.fromkeys(self.state.labels, 0.0) | others | scored_labels(output)

    # Scores.

    def score(self, predicted: list[Record], gold: list[Record]) -> Scores:
        return label_scores(predicted, gold)

    def judged(self, predicted: list[Record], gold: list[Record]) -> Judged:
        wanted = list(map(labels_of, gold))
        found = [
            (score, label in own)
            for record, own in zip(predicted, wanted, strict=True)
            for label, score in scored_labels(record).items()
        ]
        return Judged("labels", found, sum(map(len, wanted)))
