"""Tag scores for each word, and a CRF over them."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from toolkit.nn import CRF, Backbone, Batch, Head
from toolkit.nn.dropout import Dropout
from toolkit.nn.head import Tensors
from toolkit.tagging.schemes import allowed_transitions

if TYPE_CHECKING:
    from toolkit.tagging.task import TaggerSettings


class TaggerHead(Head):
    def __init__(self, backbone: Backbone, labels: int, settings: "TaggerSettings") -> None:
        super().__init__()
        self.settings = settings
        self.dropout = Dropout(backbone.settings.dropout)
        self.from_word = nn.Linear(backbone.width, 1 + 4 * labels)
        self.from_sentence = nn.Linear(backbone.width, 1 + 4 * labels, bias=False)
        self.crf = CRF(torch.from_numpy(allowed_transitions(labels)))

    def emissions(self, backbone: Backbone, words: Batch) -> Tensor:
        """(B, T, L)"""
        encoded = backbone(words)
        scores: Tensor = self.from_word(self.dropout(encoded.states)) + self.from_sentence(encoded.pooled)[:, None]
        return scores

    def loss(self, backbone: Backbone, batch: Tensors) -> Tensor:
        words, tags, settings = Batch.of(batch), batch["tags"], self.settings
        emissions = self.emissions(backbone, words.hide(settings.hide_spelling, settings.hide_word))
        costs = emissions.new_zeros(emissions.shape)
        costs[..., 0] = settings.miss_cost * (tags > 0)
        losses: Tensor = self.crf(emissions, tags, words.mask, costs)
        return losses.sum() / words.mask.sum()

    def encode(self, backbone: Backbone, batch: Tensors) -> Tensors:
        return {"emissions": self.emissions(backbone, Batch.of(batch)), "transitions": self.crf.transitions()}
