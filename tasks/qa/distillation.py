"""How the reader learns from a teacher's probabilities of starts and ends, and from made-up questions.

A pseudo-label is `{"answers": [...], "candidates": [[start, end, probability], ...]}`, the likeliest first. What the
candidates leave of 1 is the probability that there is no answer.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import inf, log
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from toolkit.config.groups import DistillationSettings
from toolkit.data.batching import by_length
from toolkit.distillation.hub_models import hub_config, hub_model, hub_tokenizer, teacher_precision, window_of
from toolkit.distillation.labeller import (
    Distillation,
    Labeller,
    ModelLabeller,
    PseudoLabel,
    TrainableLabeller,
    has_architecture,
)
from toolkit.distillation.prompt import BadReply, Prompt, list_of, object_of
from toolkit.io.rows import SOFT_LABELS, Record
from toolkit.text.offsets import trimmed
from toolkit.text.padding import length_mask, pad
from toolkit.text.quotes import Quotable
from toolkit.text.vectors import Vectors
from toolkit.text.words import scored_words

from .cloze import ClozeWriter
from .reading import best_spans, read
from .task import QaTask

CANDIDATES = 8
# In tokens, as such models are usually trained.
_WINDOW = 384
_LONGEST_QUESTION = 64
_LONGEST_ANSWER = 40
_BATCH_TOKENS = {"cpu": 2048, "cuda": 32768}
_AROUND = 80
_TINY = 1e-300


def pseudo_label_of(
    context: str, spans: Mapping[tuple[int, int], float], declined: float, temperature: float
) -> PseudoLabel:
    """From scores in log space: of each span, and of "no answer"."""
    ranked = sorted(spans, key=lambda span: -spans[span])[:CANDIDATES]
    if not ranked:
        return decided(context, {})
    scores = np.array([*(spans[span] for span in ranked), declined]) / temperature
    weights = np.exp(scores - scores.max())
    # Unrounded, since a student that must always answer scales them up again, however small they are.
    return decided(context, dict(zip(ranked, (weights / weights.sum()).tolist(), strict=False)))


def decided(context: str, probabilities: Mapping[tuple[int, int], float]) -> PseudoLabel:
    ranked = sorted(probabilities, key=lambda span: -probabilities[span])[:CANDIDATES]
    answers = [
        {"start": start, "end": end, "text": context[start:end]}
        for start, end in ranked[:1]
        if probabilities[start, end] >= 1 - sum(probabilities.values())
    ]
    return {"answers": answers, "candidates": [[*span, float(f"{probabilities[span]:.4g}")] for span in ranked]}


class HubReader(TrainableLabeller):
    """The classification token stands for "no answer". XLNet has it last, and reads the context before the question."""

    def __init__(self, name: str, settings: DistillationSettings, device: torch.device) -> None:
        self._temperature = settings.temperature
        self._device = device
        config = hub_config(name)
        is_trained = has_architecture(config, "ForQuestionAnswering") and not settings.fine_tune
        self.model = hub_model(name, "AutoModelForQuestionAnswering", is_trained, dtype=torch.float32).to(device).eval()
        tokenizer = hub_tokenizer(name)
        self._window = window_of(tokenizer, config, _WINDOW)
        self._is_xlnet = config.model_type == "xlnet"
        self._has_segments = self._is_xlnet or getattr(config, "type_vocab_size", 1) > 1
        self._tokenizer = tokenizer.backend_tokenizer
        self._tokenizer.encode_special_tokens = True  # text that spells a special token stays text
        self._batch_tokens = _BATCH_TOKENS.get(device.type, _BATCH_TOKENS["cpu"])
        self.chunk_characters = 8 * self._batch_tokens

    def _windows(self, record: Record) -> Iterator[Record]:
        """Each has its `ids` and `segments`, and the `offsets` of the context's tokens, from position `first` on."""
        order = ("context", "question") if self._is_xlnet else ("question", "context")
        pair = self._tokenizer.encode(*(record[field] for field in order))
        sides = pair.sequence_ids
        places = {field: [at for at, own in enumerate(sides) if own == side] for side, field in enumerate(order)}
        if not places["context"]:
            return
        cut = set(places["question"][min(_LONGEST_QUESTION, self._window // 3) :])
        before = [at for at in range(places["context"][0]) if at not in cut]
        after = [at for at in range(places["context"][-1] + 1, len(pair)) if at not in cut]
        room = self._window - len(before) - len(after)
        overlap = room // 3
        ids = pair.ids  # each of these copies its list
        segments = pair.type_ids
        offsets = pair.offsets
        for start in range(0, max(len(places["context"]) - overlap, 1), room - overlap):
            context = places["context"][start : start + room]
            yield {
                "ids": [ids[at] for at in before + context + after],
                "segments": [segments[at] for at in before + context + after],
                "first": len(before),
                "offsets": [offsets[at] for at in context],
            }

    def _logits(self, windows: Sequence[Record]) -> Tensor:
        """(B, 2, 1 + C), for starts and ends: of "no answer", and then of each of the context's tokens."""
        mask = length_mask([len(window["ids"]) for window in windows])
        arrays = {"input_ids": pad([window["ids"] for window in windows]), "attention_mask": mask.astype(np.int64)}
        if self._has_segments:
            arrays["token_type_ids"] = pad([window["segments"] for window in windows])
        with teacher_precision(self._device):
            outputs: Any = self.model(**{name: torch.from_numpy(own).to(self._device) for name, own in arrays.items()})
        choices = [self._choices(window) for window in windows]
        positions = torch.from_numpy(pad(choices)).to(self._device, torch.long)
        is_choice = torch.from_numpy(length_mask(list(map(len, choices)))).to(self._device)
        logits = torch.stack([outputs.start_logits, outputs.end_logits], 1).float()
        return logits.take_along_dim(positions[:, None], 2).masked_fill(~is_choice[:, None], -torch.inf)

    def _choices(self, window: Record) -> list[int]:
        no_answer = len(window["ids"]) - 1 if self._is_xlnet else 0
        return [no_answer, *range(window["first"], window["first"] + len(window["offsets"]))]

    @torch.inference_mode()
    def label(self, inputs: list[Record]) -> list[PseudoLabel]:
        """As Devlin et al. (2019) do it: windows compare by their logits, and the least "no answer" counts."""
        owned = [(owner, window) for owner, record in enumerate(inputs) for window in self._windows(record)]
        spans: list[dict[tuple[int, int], float]] = [{} for _ in inputs]
        declined = [np.inf] * len(inputs)
        for batch in by_length([len(window["ids"]) for _, window in owned], self._batch_tokens):
            logits = self._logits([owned[number][1] for number in batch]).cpu().numpy()
            best = best_spans(logits[:, 0, 1:], logits[:, 1, 1:], _LONGEST_ANSWER, CANDIDATES)
            for row, number in enumerate(batch):
                owner, window = owned[number]
                declined[owner] = min(declined[owner], float(logits[row, :, 0].sum()))
                for first, last, score in zip(*(column[row].tolist() for column in best), strict=True):
                    if score == -np.inf:
                        break
                    start = window["offsets"][first][0]
                    end = window["offsets"][last][1]
                    span = trimmed(inputs[owner]["context"], start, end)
                    if span[0] < span[1]:
                        spans[owner][span] = max(spans[owner].get(span, -np.inf), score)
        return [
            pseudo_label_of(record["context"], own, nothing, self._temperature)
            for record, own, nothing in zip(inputs, spans, declined, strict=True)
        ]

    def examples(self, record: Record) -> Iterator[tuple[Record, int]]:
        for window in self._windows(record):
            starts, ends = np.array(window["offsets"]).T
            places = [0, 0]
            for answer in record["answers"][:1]:
                if starts[0] <= answer["start"] and answer["end"] <= ends[-1]:
                    first = int(np.searchsorted(ends, answer["start"], "right"))
                    last = int(np.searchsorted(starts, answer["end"])) - 1
                    places = [1 + first, 1 + last]
            yield window | {"answer": places}, len(window["ids"])

    def loss(self, examples: list[Record]) -> Tensor:
        answers = torch.tensor([example["answer"] for example in examples], device=self._device)
        return F.cross_entropy(self._logits(examples).flatten(0, 1), answers.flatten())


class OwnReader(ModelLabeller):
    task: QaTask

    def label(self, inputs: list[Record]) -> list[PseudoLabel]:
        threshold = self.task.state.threshold
        pseudo_labels = []
        for record, reading in zip(
            inputs, read(inputs, self.predictor, self.task.settings.reader, CANDIDATES), strict=True
        ):
            spans = {(one["start"], one["end"]): log(one["score"] + _TINY) for one in reading.answers}
            declined = -inf if threshold is None or not spans else max(spans.values()) - reading.margin + threshold
            pseudo_labels.append(pseudo_label_of(record["context"], spans, declined, self.temperature))
        return pseudo_labels


class ClozeLabeller(Labeller):
    """Its pseudo-label is a paragraph's `questions`, each a whole record."""

    # Passages lend each other sentences, so many are handed over together.
    chunk_characters = 5_000_000

    def __init__(self, labelled: Iterable[Record], vectors: Vectors | None, seed: int) -> None:
        self._writer = ClozeWriter(labelled, vectors, seed)

    def label(self, inputs: list[Record]) -> list[PseudoLabel]:
        pseudo_labels: list[PseudoLabel] = [{"questions": []} for _ in inputs]
        for paragraph, record in self._writer.records(given["context"] for given in inputs):
            pseudo_labels[paragraph]["questions"].append(record)
        return pseudo_labels


class AnswerPrompt(Prompt):
    inputs = ("context", "question")
    answer_type = object_of("Answer", answer=str)

    def __init__(self, always_answers: bool) -> None:
        super().__init__({})
        self.instructions = "Answer the question with the shortest exact quote from the context."
        self.instructions += "" if always_answers else " If the context doesn't say, give an empty string."
        self.nothing = {"answers": []}
        self._always_answers = always_answers

    def answer(self, record: Record) -> Record:
        return {"answer": record["answers"][0]["text"] if record["answers"] else ""}

    def pseudo_label(self, given: Record, answer: Record) -> Record:
        is_declined = not (answer["answer"].strip() or self._always_answers)
        return {"answers": [] if is_declined else [_quoted(given["context"], answer["answer"], given["question"])]}


class QuestionsPrompt(Prompt):
    inputs = ("context",)
    instructions = (
        "Write up to five varied questions that the context answers, in its language and in your own words. Each must "
        "make sense without the context. Answer each with the shortest exact quote from the context."
    )
    answer_type = object_of("Questions", questions=list_of(object_of("Question", question=str, answer=str)))

    def answer(self, record: Record) -> Record:
        return {"questions": [{"question": record["question"], "answer": own["text"]} for own in record["answers"][:1]]}

    def pseudo_label(self, given: Record, answer: Record) -> Record:
        asked = {own["question"].strip(): own["answer"] for own in answer["questions"] if own["question"].strip()}
        context = given["context"]
        return {"questions": [{"question": own, "answers": [_quoted(context, asked[own], own)]} for own in asked]}


def _quoted(context: str, quote: str, question: str) -> Record:
    """Of several places, the one with most of the question's words around it."""
    asked = set(scored_words(question))

    def shared(place: tuple[int, int]) -> int:
        return len(asked.intersection(scored_words(context[max(place[0] - _AROUND, 0) : place[1] + _AROUND])))

    if not (places := Quotable(context).places(quote)):
        raise BadReply("the reply quotes words that aren't in the text")
    start, end = max(places, key=shared)
    return {"start": start, "end": end, "text": context[start:end]}


class QaDistillation(Distillation[QaTask]):
    model_labeller = OwnReader
    example = "deepset/roberta-base-squad2"
    can_fine_tune = True

    def does_task(self, config: Any) -> bool:
        return has_architecture(config, "ForQuestionAnswering")

    def hub_labeller(self, name: str, settings: DistillationSettings, device: torch.device) -> Labeller:
        return HubReader(name, settings, device)

    def trainable_labeller(self, name: str, settings: DistillationSettings, device: torch.device) -> TrainableLabeller:
        return HubReader(name, settings, device)

    def combined(self, given: Record, pseudo_labels: Sequence[PseudoLabel], labels: Sequence[set[str]]) -> PseudoLabel:
        means: dict[tuple[int, int], float] = defaultdict(float)
        for pseudo_label in pseudo_labels:
            for start, end, probability in pseudo_label["candidates"]:
                means[start, end] += probability / len(pseudo_labels)
        return decided(given["context"], means)

    def conventions(self, labelled: Iterator[Record]) -> dict[str, Any]:
        answered = {bool(record["answers"]) for record in labelled}
        return {"always_answers": answered == {True}}

    def conformed(self, given: Record, pseudo_label: PseudoLabel, conventions: dict[str, Any]) -> PseudoLabel:
        """Where every labelled question has an answer, so has every other."""
        if not (conventions["always_answers"] and pseudo_label.get("candidates")):
            return pseudo_label
        total = sum(probability + _TINY for _, _, probability in pseudo_label["candidates"])
        return decided(
            given["context"], {(start, end): (own + _TINY) / total for start, end, own in pseudo_label["candidates"]}
        )

    def prompts(self, labels: Mapping[str, str], labelled: Iterator[Record], is_guided: bool) -> list[Prompt]:
        return [AnswerPrompt(self.conventions(labelled)["always_answers"]), QuestionsPrompt({})]

    def cloze_labeller(self, labelled: Iterable[Record], vectors: Vectors | None, seed: int) -> Labeller:
        return ClozeLabeller(labelled, vectors, seed)

    def records(self, given: Record, pseudo_label: PseudoLabel) -> list[Record]:
        if "questions" in pseudo_label:
            return [given | question | {SOFT_LABELS: None} for question in pseudo_label["questions"]]
        return super().records(given, pseudo_label)
