"""Teachers that write text: Hub models and language models. The student learns their outputs (Kim and Rush 2016)."""

from collections.abc import Mapping
from typing import Any

import torch

from toolkit.config.groups import DistillationSettings
from toolkit.data.batching import by_length
from toolkit.distillation.hub_models import hub_model, hub_tokenizer, teacher_dtype, window_of
from toolkit.distillation.labeller import Labeller, PseudoLabel
from toolkit.distillation.prompt import Prompt, object_of
from toolkit.errors import UserError
from toolkit.io.rows import Record

from .pairs import references

_BATCH_TOKENS = {"cpu": 2048, "cuda": 16384}
_BATCH_ROWS = {"cpu": 16, "cuda": 128}
_LONGEST_SOURCE = 1024
_LONGEST_OUTPUT = 256


def writes_from_text(config: Any) -> bool:
    from transformers import MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING

    return bool(config.is_encoder_decoder) and type(config) in MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING


def own_tasks(config: Any) -> dict[str, dict[str, Any]]:
    """T5 names its tasks, each with the prefix that asks for it and with settings of the search."""
    return dict(getattr(config, "task_specific_params", None) or {})


def search_options(own: Mapping[str, Any], settings: DistillationSettings) -> dict[str, Any]:
    options = {name: value for name, value in own.items() if name != "prefix"} | {"do_sample": False}
    if settings.beam == 1:  # the library warns of a beam search's settings without one
        return options | {"num_beams": 1, "early_stopping": False, "length_penalty": 1.0}
    return options | ({"num_beams": settings.beam} if settings.beam else {})


class WritingPrompt(Prompt):
    """`key` is what the answer calls the written text."""

    inputs = ("source",)

    def __init__(self, instructions: str, key: str) -> None:
        super().__init__({})
        self.instructions = instructions
        self.answer_type = object_of(key.title(), **{key: str})
        self.nothing = {"target": ""}
        self._key = key

    def answer(self, record: Record) -> Record:
        return {self._key: references(record)[0]}

    def pseudo_label(self, given: Record, answer: Record) -> Record:
        return {"target": answer[self._key].strip()}


class HubWriter(Labeller):
    """`own` are the model's settings for this task. Without a limit of its own, an output gets `growth` times the
    tokens of its input."""

    def __init__(
        self, name: str, own: Mapping[str, Any], growth: float, settings: DistillationSettings, device: torch.device
    ) -> None:
        self._tokenizer = hub_tokenizer(name, needs_offsets=False)
        self._model = hub_model(name, "AutoModelForSeq2SeqLM", dtype=teacher_dtype(device)).to(device).eval()
        stored = self._model.generation_config
        # FSMT's tokenizer has a `src_lang` too, but of its one pair.
        has_many = hasattr(self._tokenizer, "src_lang") and len(getattr(self._model.config, "langs", ())) != 2
        if has_many and stored.forced_bos_token_id is None:
            raise UserError(
                f"{name} must be told its languages, and there is no way to. Give a model of one pair of languages, "
                "such as Helsinki-NLP/opus-mt-en-de."
            )
        self._prompt = own.get("prefix", "") if settings.prompt is None else settings.prompt
        self._options = search_options(own, settings)
        self._has_limit = "max_length" in own or stored.max_new_tokens or (stored.max_length or 0) > 20
        self._growth = growth
        self._window = window_of(self._tokenizer, self._model.config, _LONGEST_SOURCE)
        self._device = device
        self._tokens = _BATCH_TOKENS.get(device.type, _BATCH_TOKENS["cpu"])
        self._rows = _BATCH_ROWS.get(device.type, _BATCH_ROWS["cpu"])
        self.chunk_characters = 2 * self._tokens

    @torch.inference_mode()
    def label(self, inputs: list[Record]) -> list[PseudoLabel]:
        texts = [self._prompt + record["source"] for record in inputs]
        whole = self._tokenizer(texts, split_special_tokens=True, verbose=False).input_ids
        # The last token says that the text has ended.
        rows = [ids if len(ids) <= self._window else [*ids[: self._window - 1], ids[-1]] for ids in whole]
        pseudo_labels: list[PseudoLabel] = [{} for _ in inputs]
        for batch in by_length(list(map(len, rows)), self._tokens, self._rows):
            padded = self._tokenizer.pad(
                {"input_ids": [rows[number] for number in batch]}, return_tensors="pt", verbose=False
            )
            longest = min(int(self._growth * padded.input_ids.size(1)) + 20, _LONGEST_OUTPUT, self._window)
            limit = {} if self._has_limit else {"max_length": longest}
            written = self._model.generate(**padded.to(self._device), **self._options, **limit)
            for number, text in zip(
                batch, self._tokenizer.batch_decode(written, skip_special_tokens=True), strict=True
            ):
                is_cut = len(rows[number]) < len(whole[number])
                pseudo_labels[number] = {"target": text.strip()} | ({"truncated": True} if is_cut else {})
        return pseudo_labels
