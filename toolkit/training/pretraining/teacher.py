"""A Hub encoder's state for each of our words."""

from collections.abc import Sequence

import torch
from torch import Tensor

from toolkit.errors import UserError
from toolkit.teaching.aligner import Aligner, Windows
from toolkit.teaching.hub_models import hub_config, hub_model, hub_tokenizer, teacher_dtype, window_of

_BATCH_TOKENS = {"cpu": 2048, "cuda": 65536}


def chosen_layers(name: str, asked: Sequence[int]) -> list[int]:
    """Middle layers hold the most about names and syntax, and the last ones are bent to the teacher's own task."""
    depth = int(hub_config(name).num_hidden_layers)
    if any(not 0 <= layer <= depth for layer in asked):
        raise UserError(f"--pretraining.layers must be from 0 to {depth}, which is the depth of {name}.")
    return sorted(set(asked or (max(round(depth * share), 1) for share in (1 / 2, 2 / 3, 5 / 6))))


class Teacher:
    def __init__(self, name: str, layers: Sequence[int], device: torch.device) -> None:
        self._layers = layers
        self.device = device
        config = hub_config(name)
        if not config.is_encoder_decoder:
            config.num_hidden_layers = max(*layers, 1)  # the layers above would be computed for nothing
        model = hub_model(name, "AutoModel", config=config, dtype=teacher_dtype(device))
        self._model = (model.get_encoder() if config.is_encoder_decoder else model).to(device).eval()
        tokenizer = hub_tokenizer(name)
        batch_tokens = _BATCH_TOKENS.get(device.type, _BATCH_TOKENS["cpu"])
        self.aligner = Aligner(tokenizer.backend_tokenizer, window_of(tokenizer, config), batch_tokens)

    @torch.inference_mode()
    def states(self, batches: Sequence[Windows]) -> Tensor:
        """(words, layers x width): the mean over each word's tokens, with the layers side by side."""
        rows = []
        states = []
        for batch in batches:
            ids = batch.ids.to(self.device)
            mask = batch.mask.to(self.device, torch.long)
            hidden = self._model(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states
            of_tokens = torch.cat([hidden[layer] for layer in self._layers], -1).flatten(0, 1)

            counts = batch.token_count
            bag_starts = counts.cumsum(0) - counts
            tokens = torch.arange(int(counts.sum())) + (batch.first_token - bag_starts).repeat_interleave(counts)
            bags = (tokens.to(self.device), of_tokens, bag_starts.to(self.device))
            states.append(torch.nn.functional.embedding_bag(*bags, mode="mean"))
            rows.append(batch.rows)
        return torch.cat(states)[torch.cat(rows).argsort().to(self.device)].float()
