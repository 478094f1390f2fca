"""How a tagger learns from a teacher. A flat one learns its probabilities, and a nested one its spans."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from toolkit.config.groups import TeachingSettings
from toolkit.console import log
from toolkit.data.batching import by_length
from toolkit.data.rows import Record, Report
from toolkit.data.spans import span_set
from toolkit.teaching.contract import (
    LEAST_PROBABILITY,
    TAUGHT,
    Lesson,
    ModelTeacher,
    Teacher,
    Teaching,
    TrainableTeacher,
    has_architecture,
)
from toolkit.text.offsets import covering
from toolkit.text.tokenizer import Tokenizer

from .decoding import PREDICTION_TOKENS, encode_words, level_scores
from .formats.records import span as span_record
from .hub_teacher import HubTagger, tag_set
from .lessons import Passage, Scored, lessons_of
from .nesting import by_depth, in_order, take_free
from .task import TaggingTask
from .windows import windows

# A lone candidate that is this likely is trained on as a plain label, which augmentation is free to move.
_SURE = 0.97
# F1 is highest when spans are kept from about half of it on (Lipton et al. 2014).
_KEPT_BY_ENSEMBLE = 0.4


class TaggerTeacher(ModelTeacher):
    task: TaggingTask

    def lessons(self, inputs: list[Record]) -> list[Lesson]:
        state = self.task.state
        splitter = self.predictor.tokenizer.splitter
        return lessons_of(inputs, splitter, self._scored, state.labels, self.temperature, state.tangled)

    def _scored(self, passages: list[Passage]) -> Iterator[Scored]:
        tokenizer = self.predictor.tokenizer
        matcher = self.task.matcher(tokenizer)
        tokenizer.learn_words(passage.words.words for passage in passages)
        for batch in by_length([len(passage.words.words) for passage in passages], PREDICTION_TOKENS):
            chosen = [passages[number] for number in batch]
            rows = [passage.words.words for passage in chosen]
            outputs = encode_words(self.predictor, rows, self.task.term_features(rows, matcher))
            yield Scored(chosen, list(level_scores(outputs)))


class TaggerTeaching(Teaching[TaggingTask]):
    model_teacher = TaggerTeacher
    can_fine_tune = True

    @property
    def example(self) -> str | None:  # type: ignore[override]
        return "dslim/bert-base-NER" if self.task.join_bare else None

    def does_task(self, config: Any) -> bool:
        return has_architecture(config, "ForTokenClassification")

    def hub_teacher(self, name: str, settings: TeachingSettings, device: torch.device) -> Teacher:
        if self.task.levels > 1:
            log.warning(f"Your spans nest, and those of {name} don't. --teaching.fine-tune would teach it to.")
        return HubTagger(name, self.task, settings, device, is_new=False)

    def trainable_teacher(self, name: str, settings: TeachingSettings, device: torch.device) -> TrainableTeacher:
        return HubTagger(name, self.task, settings, device, is_new=True)

    def labels(self) -> list[str]:
        return list(self.task.state.labels)

    def hub_labels(self, config: Any) -> list[str]:
        return tag_set(config, self.task.join_bare).labels

    def renamed(self, lesson: Lesson, names: Mapping[str, str | None]) -> Lesson:
        spans = [span | {"label": name} for span in lesson["spans"] if (name := names.get(span["label"]))]
        merged: dict[tuple[int, int, str], float] = defaultdict(float)
        for start, end, label, probability in lesson.get("candidates", ()):
            if name := names[label]:
                merged[start, end, name] += probability
        return {"spans": spans, "candidates": [[*span, min(round(own, 3), 1)] for span, own in merged.items()]}

    def combined(self, given: Record, lessons: Sequence[Lesson], labels: Sequence[set[str]]) -> Lesson:
        """Each span's mean probability, over the teachers that know its label."""
        means: dict[tuple[int, int, str], float] = defaultdict(float)
        for lesson in lessons:
            for start, end, label, probability in lesson["candidates"]:
                means[start, end, label] += probability / sum(label in own for own in labels)
        if any(len(by_depth(span_set(lesson))) > 1 for lesson in lessons):
            kept = [span for span in means if means[span] > 0.5]
        else:
            kept = _likeliest_apart(means, len(given["text"]))
        return {
            "spans": [span_record(given["text"], *span) for span in in_order(kept)],
            "candidates": [
                [*span, round(means[span], 3)] for span in in_order(means) if means[span] >= LEAST_PROBABILITY
            ],
        }

    def examples(self, record: Record, tokenizer: Tokenizer, report: Report) -> Iterator[tuple[Record, int]]:
        # A teacher's words needn't be ours, and that is nothing for the user to mend.
        examples = self.task.examples(record, tokenizer, Report())
        if self.task.levels > 1 or not record[TAUGHT]:
            yield from examples
            return
        words = tokenizer.split_words(record["text"])
        numbers = {label: index for index, label in enumerate(self.task.state.labels)}
        candidates = [
            (*covering(words, start, end), numbers[label], probability)
            for start, end, label, probability in record[TAUGHT]
            if label in numbers
        ]
        for window, (example, length) in zip(windows(record["text"], words), examples, strict=True):
            own = [
                [max(first - window.start, 0), min(stop - window.start, length), label, probability]
                for first, stop, label, probability in candidates
                if max(first, window.start) < min(stop, window.stop)
            ]
            is_sure = all(candidate[3] >= _SURE for candidate in own)
            yield example if is_sure else example | {"candidates": own}, length

    def noise(self) -> dict[str, Any]:
        if self.task.state.every_word:
            return {}
        return super().noise() | {"tagger": {"adversarial": 0.08, "swap_spans": 0.2 if self.task.join_bare else 0.0}}


def _likeliest_apart(probabilities: Mapping[tuple[int, int, str], float], length: int) -> list[tuple[int, int, str]]:
    likely = (span for span in probabilities if probabilities[span] >= _KEPT_BY_ENSEMBLE)
    return take_free(sorted(likely, key=lambda span: -probabilities[span]), bytearray(length))[0]
