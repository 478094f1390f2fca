"""Tag scores for each word, and a CRF over them."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toolkit.nn import CRF, Batch, Encoded, Encoder, Head
from toolkit.nn.dropout import LockedDropout
from toolkit.nn.head import Tensors

from .schemes import allowed_transitions
from .settings import TaggerSettings


class TaggerHead(Head):
    def __init__(self, backbone: Encoder, labels: int, settings: TaggerSettings) -> None:
        super().__init__()
        self.settings = settings
        self.dropout = LockedDropout(backbone.settings.dropout)
        self.from_word = nn.Linear(backbone.width, 1 + 4 * labels)
        self.from_sentence = nn.Linear(backbone.width, 1 + 4 * labels, bias=False)
        self.crf = CRF(torch.from_numpy(allowed_transitions(labels)))

    def emissions(self, encoded: Encoded) -> Tensor:
        """(B, T, L)"""
        scores: Tensor = self.from_word(self.dropout(encoded.states)) + self.from_sentence(encoded.pooled)[:, None]
        return scores

    def loss(self, backbone: Encoder, batch: Tensors) -> Tensor:
        settings, tags, mask = self.settings, batch["tags"], batch["mask"]
        costs = F.pad((settings.miss_cost * (tags > 0))[..., None], (0, self.from_word.out_features - 1))

        def loss_of(embedded: Tensor) -> Tensor:
            losses: Tensor = self.crf(self.emissions(backbone.encode(embedded, mask)), tags, mask, costs)
            return losses.sum() / mask.sum()

        embedded = backbone.embed(Batch.of(batch).with_word_dropout(settings.hide_spelling, settings.hide_word))
        return loss_of(embedded + fgm_perturbation(loss_of, embedded, mask, settings.adversarial))

    def encode(self, backbone: Encoder, batch: Tensors) -> Tensors:
        encoded = backbone(Batch.of(batch).scaled_for_word_dropout(self.settings.hide_spelling))
        return {"emissions": self.emissions(encoded), "transitions": self.crf.transitions()}


def fgm_perturbation(
    loss_of: Callable[[Tensor], Tensor], embedded: Tensor, mask: Tensor, size: float
) -> Tensor | float:
    """The change of each row's input, of root mean square `size`, that raises the loss most (Miyato et al. 2017)."""
    if not size:
        return 0.0
    probe = embedded.detach().requires_grad_()
    (slope,) = torch.autograd.grad(loss_of(probe), probe)
    entries = mask.sum(1)[:, None, None] * embedded.size(2)
    return slope * (size * entries.sqrt() / (slope.norm(dim=(1, 2), keepdim=True) + 1e-12))
