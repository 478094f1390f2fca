"""A Hub model that scores the starts and ends of answers, as the reader's teacher."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from toolkit.config.groups import TeachingSettings
from toolkit.data.batching import by_length
from toolkit.data.rows import Record
from toolkit.decoding.spans import best_spans
from toolkit.teaching.contract import Lesson, TrainableTeacher, has_architecture
from toolkit.teaching.hub_models import hub_config, hub_model, hub_tokenizer, teacher_precision, window_of
from toolkit.text.offsets import trimmed
from toolkit.text.padding import length_mask, pad

from .lessons import CANDIDATES, lesson_of

# In tokens, as such models are usually trained.
_WINDOW = 384
_LONGEST_QUESTION = 64
_LONGEST_ANSWER = 40
_BATCH_TOKENS = {"cpu": 2048, "cuda": 32768}


class HubReader(TrainableTeacher):
    """The classification token stands for "no answer". XLNet has it last, and reads the context before the question."""

    def __init__(self, name: str, settings: TeachingSettings, device: torch.device) -> None:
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
    def lessons(self, inputs: list[Record]) -> list[Lesson]:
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
            lesson_of(record["context"], own, nothing, self._temperature)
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
