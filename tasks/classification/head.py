"""A text's pooled vector, scored by its cosine with a vector for each class.

B: texts. R: their windows. W: the backbone's width. L: labels.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toolkit.nn import Batch, Encoder, Head
from toolkit.nn.head import Tensors

from .settings import ClassifierSettings


class ClassifierHead(Head):
    """With several labels a text, each class also has the cosine from which it is more likely than not."""

    placed: Tensor

    def __init__(self, width: int, labels: int, is_multi_label: bool, settings: ClassifierSettings) -> None:
        super().__init__()
        self.settings = settings
        self.is_multi_label = is_multi_label
        self.classes = nn.Parameter(F.normalize(torch.randn(labels, width)))
        self.margins = nn.Parameter(torch.zeros(labels), requires_grad=is_multi_label)
        # How many classes have been given their start. Those that new data brings come after them.
        self.register_buffer("placed", torch.zeros(()))

    @torch.no_grad()
    def place(self, vectors: Tensor, targets: Tensor, is_fair_sample: Tensor, shares: Tensor) -> None:
        """Start each new class at the mean of its texts' vectors, (B, W), so that it is useful before any step."""
        new = slice(int(self.placed), None)
        vectors = F.normalize(vectors)
        means = F.normalize(targets.T @ vectors)  # (L, W)
        self.classes[new] = torch.where(targets.any(0)[:, None], means, self.classes)[new]
        if self.is_multi_label:
            # As many texts should pass a label's margin as have the label.
            cosines = (vectors[is_fair_sample] @ self.classes.T).sort(0, descending=True).values  # (B, L)
            passing = (shares * (len(cosines) - 1)).long()
            self.margins[new] = cosines.gather(0, passing[None])[0, new]
        self.placed.fill_(len(self.classes))

    def loss(self, backbone: Encoder, batch: Tensors) -> Tensor:
        settings = self.settings
        words = Batch.of(batch).with_word_dropout(settings.hide_spelling, settings.hide_word)
        pooled = backbone(words).pooled  # (R, W)

        # Cosines lie close together, so they are computed in full precision.
        with torch.autocast(pooled.device.type, enabled=False):
            vectors = batch["window_shares"] @ pooled.float()  # (B, W)
            cosines = F.normalize(vectors) @ F.normalize(self.classes).T  # (B, L)
        logits = settings.scale * (cosines - self.margins)
        if self.is_multi_label:
            return F.binary_cross_entropy_with_logits(logits, batch["targets"], reduction="sum") / len(logits)

        # A common class gets a head start in training alone, so a rare one must earn more (Menon et al. 2021).
        return F.cross_entropy(logits + settings.balance * batch["log_shares"], batch["targets"])

    def encode(self, backbone: Encoder, batch: Tensors) -> Tensors:
        """Each window's vector, and what a text's mean of them is scored against."""
        return {"pooled": backbone(Batch.of(batch)).pooled, "classes": self.classes * 1, "margins": self.margins * 1}
