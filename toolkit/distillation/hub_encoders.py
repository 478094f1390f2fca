"""Hub encoders as teachers: of each word's state in its passage, and of one vector for a sentence."""

import json
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from toolkit.data.batching import by_length
from toolkit.distillation.hub_models import (
    Aligner,
    Windows,
    hub_config,
    hub_model,
    hub_tokenizer,
    teacher_dtype,
    window_of,
)
from toolkit.errors import UserError
from toolkit.io.hub import model_file
from toolkit.text.padding import length_mask, pad

_BATCH_TOKENS = {"cpu": 1024, "cuda": 65536}
# As shares of a teacher's depth. Middle layers hold the most about names and syntax, and the last ones are bent to the
# teacher's own task. A word that is read alone is understood sooner.
IN_CONTEXT = (1 / 2, 2 / 3, 5 / 6)
ALONE = (1 / 3, 1 / 2, 2 / 3)
LAST = (1.0,)


def layers_at(name: str, shares: Sequence[float]) -> list[int]:
    depth = int(hub_config(name).num_hidden_layers)
    return sorted({max(round(depth * share), 1) for share in shares})


def chosen_layers(name: str, asked: Sequence[int]) -> list[int]:
    depth = int(hub_config(name).num_hidden_layers)
    if any(not 0 <= layer <= depth for layer in asked):
        raise UserError(f"--pretraining.layers must be from 0 to {depth}, which is the depth of {name}.")
    return sorted(set(asked)) or layers_at(name, IN_CONTEXT)


class HubEncoder:
    def __init__(self, name: str, layers: Sequence[int], device: torch.device) -> None:
        self._layers = layers
        self.device = device
        config = hub_config(name)
        if not config.is_encoder_decoder:  # the layers above would be computed for nothing
            config.num_hidden_layers = max(*layers, 1)
            if getattr(config, "layer_types", None):
                config.layer_types = config.layer_types[: config.num_hidden_layers]
        model = hub_model(name, "AutoModel", config=config, dtype=teacher_dtype(device))
        self._model = (model.get_encoder() if config.is_encoder_decoder else model).to(device).eval()
        tokenizer = hub_tokenizer(name)
        self.tokenizer = tokenizer.backend_tokenizer
        self.tokenizer.encode_special_tokens = True  # text that spells a special token stays text
        self.window = window_of(tokenizer, config)
        self._batch_tokens = _BATCH_TOKENS.get(device.type, _BATCH_TOKENS["cpu"])
        self.aligner = Aligner(self.tokenizer, self.window, self._batch_tokens)

    def _hidden(self, ids: Tensor, mask: Tensor) -> list[Tensor]:
        """(B, T, width) of each chosen layer."""
        inputs = {"input_ids": ids.to(self.device), "attention_mask": mask.to(self.device, torch.long)}
        hidden = self._model(**inputs, output_hidden_states=True).hidden_states
        return [hidden[layer] for layer in self._layers]

    @torch.inference_mode()
    def states(self, batches: Sequence[Windows]) -> Tensor:
        """(words, layers x width): the mean over each word's tokens, with the layers side by side."""
        rows = []
        states = []
        for batch in batches:
            of_tokens = torch.cat(self._hidden(batch.ids, batch.mask), -1).flatten(0, 1)
            counts = batch.token_count
            bag_starts = counts.cumsum(0) - counts
            tokens = torch.arange(int(counts.sum())) + (batch.first_token - bag_starts).repeat_interleave(counts)
            bags = (tokens.to(self.device), of_tokens, bag_starts.to(self.device))
            states.append(F.embedding_bag(*bags, mode="mean"))
            rows.append(batch.rows)
        return torch.cat(states)[torch.cat(rows).argsort().to(self.device)].float()

    @torch.inference_mode()
    def mean_states(self, ids: Sequence[Sequence[int]], counted: Sequence[Sequence[int]]) -> Tensor:
        """(rows, width): the mean over the layers, and over the tokens of each row that `counted` marks with a 1."""
        lengths = list(map(len, ids))
        numbers = []
        means = []
        for batch in by_length(lengths, self._batch_tokens, rows=self._batch_tokens):
            mask = torch.from_numpy(length_mask([lengths[number] for number in batch]))
            hidden = self._hidden(torch.from_numpy(pad([ids[number] for number in batch])), mask)
            weights = torch.from_numpy(pad([counted[number] for number in batch])).to(self.device, torch.float32)
            total = (weights[:, None] @ torch.stack(hidden).float().mean(0))[:, 0]  # (B, width)
            means.append((total / weights.sum(1, keepdim=True).clamp(min=1)).cpu())
            numbers.append(torch.from_numpy(batch))
        return torch.cat(means)[torch.cat(numbers).argsort()]


class SentenceEncoder(HubEncoder):
    """A sentence encoder in the layout of Sentence Transformers, or any encoder's mean state."""

    def __init__(self, name: str, device: torch.device) -> None:
        super().__init__(name, layers_at(name, LAST), device)
        self._pools_first_token = _pools_first_token(name)

    def vectors(self, texts: Sequence[str]) -> Tensor:
        """(texts, width), of length 1."""
        ids = [encoding.ids[: self.window] or [0] for encoding in self.tokenizer.encode_batch(texts)]
        others = int(not self._pools_first_token)
        return F.normalize(self.mean_states(ids, [[1] + [others] * (len(own) - 1) for own in ids]))


def _pools_first_token(name: str) -> bool:
    try:
        file = model_file(name, "1_Pooling/config.json", "")
    except UserError:
        return False
    return bool(json.loads(file.read_bytes()).get("pooling_mode_cls_token"))
