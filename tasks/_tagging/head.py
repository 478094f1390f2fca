"""Tag scores for each word, and a CRF over them: one for each level of nesting.

B: rows. T: words. E: the embedding's width. W: the backbone's width. L: tags.
"""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toolkit.nn import CRF, Batch, Encoded, Encoder, Head
from toolkit.nn.dropout import LockedDropout
from toolkit.nn.encoder import recurrent_layer
from toolkit.nn.head import Tensors

from .schemes import allowed_transitions, of_level, tag_count
from .settings import TaggerSettings

# Few words match a term, so the term tables get few updates.
_TERM_LEARNING_RATE = 5.0


class Level(nn.Module):
    """One flat tagging of the text."""

    def __init__(self, backbone: Encoder, labels: int) -> None:
        super().__init__()
        self.dropout = LockedDropout(backbone.settings.dropout)
        self.from_word = nn.Linear(backbone.width, tag_count(labels))
        self.from_sentence = nn.Linear(backbone.width, tag_count(labels), bias=False)
        self.crf = CRF(torch.from_numpy(allowed_transitions(labels)))
        if backbone.settings.pooled_layer:  # a sentence vector tells texts apart, so they would be learned by heart
            nn.init.zeros_(self.from_sentence.weight).requires_grad_(False)

    def emissions(self, encoded: Encoded) -> Tensor:
        of_word: Tensor = self.from_word(self.dropout(encoded.states))  # (B, T, L)
        of_sentence: Tensor = self.from_sentence(encoded.pooled)  # (B, L)
        return of_word + of_sentence[:, None]


class TaggerHead(Level, Head):
    """The head is itself the outermost level, which is all that flat data needs.

    With `term_labels`, a word's place in a match of the term list joins both its input and its tag scores.
    """

    def __init__(
        self, backbone: Encoder, labels: int, settings: TaggerSettings, levels: int = 1, term_labels: int = 0
    ) -> None:
        super().__init__(backbone, labels)
        self.settings = settings
        self.inner = nn.ModuleList(Level(backbone, labels) for _ in range(levels - 1))
        self.term_embedding = _term_table(term_labels, backbone.settings.embedding)
        self.term_emissions = _term_table(term_labels, tag_count(labels))
        self.own_layer = recurrent_layer(backbone.settings, backbone.width) if settings.own_layer else None

    @property
    def levels(self) -> list[Level]:
        return [self, *(level for level in self.inner if isinstance(level, Level))]

    def level_emissions(self, backbone: Encoder, embedded: Tensor, batch: Tensors) -> list[Tensor]:
        """From the embedded words, (B, T, E), to each level's tag scores, (B, T, L)."""
        # Mark the words that match a term.
        if self.term_embedding is not None:
            embedded = embedded + self.term_embedding(batch["terms"])

        # Read the text once, for all levels.
        encoded = backbone.encode(embedded, batch["mask"])  # (B, T, W)

        # Read it once more for this task, where the backbone may not change.
        if self.own_layer is not None:
            own = self.own_layer(self.dropout(encoded.states), encoded.mask)  # (B, T, W)
            encoded = replace(encoded, states=encoded.states + own * encoded.mask[..., None])

        # Score every tag of every word.
        emissions = [level.emissions(encoded) for level in self.levels]  # (B, T, L)
        if self.term_emissions is not None:
            from_terms = self.term_emissions(batch["terms"])  # (B, T, L)
            emissions = [scores + from_terms for scores in emissions]
        return emissions

    def loss(self, backbone: Encoder, batch: Tensors) -> Tensor:
        settings = self.settings
        mask = batch["mask"]

        def miss_costs(in_span: Tensor, emissions: Tensor) -> Tensor:
            """Softmax-margin: tag 0, outside, costs extra on the words of a span. (B, T, L)"""
            return F.pad((settings.miss_cost * in_span)[..., None], (0, emissions.size(2) - 1))

        def loss_of(embedded: Tensor) -> Tensor:
            """The negative log-likelihood for each word, as the mean of the levels."""
            losses = []
            for number, emissions in enumerate(self.level_emissions(backbone, embedded, batch)):
                crf = self.levels[number].crf
                if "marginals" in batch:  # a teacher's probabilities, which only a flat head is given
                    costs = miss_costs(1 - batch["marginals"][..., 0], emissions)
                    losses.append(crf.cross_entropy(emissions, batch["marginals"], batch["moves"], mask, costs).sum())
                else:
                    tags = batch[of_level("tags", number)]  # (B, T)
                    losses.append(crf(emissions, tags, mask, miss_costs(tags > 0, emissions)).sum())
            return torch.stack(losses).mean() / mask.sum()

        # Word dropout, then the small change of the input that hurts most.
        words = Batch.of(batch).with_word_dropout(settings.hide_spelling, settings.hide_word)
        embedded = backbone.embed(words)  # (B, T, E)
        perturbation = fgm_perturbation(loss_of, embedded, mask, settings.adversarial)
        return loss_of(embedded + perturbation)

    def encode(self, backbone: Encoder, batch: Tensors) -> Tensors:
        words = Batch.of(batch).scaled_for_word_dropout(self.settings.hide_spelling)
        embedded = backbone.embed(words)  # (B, T, E)
        outputs = {}
        for number, emissions in enumerate(self.level_emissions(backbone, embedded, batch)):
            outputs[of_level("emissions", number)] = emissions
            outputs[of_level("transitions", number)] = self.levels[number].crf.transitions()
        return outputs

    def learning_rates(self) -> dict[nn.Module, float]:
        tables = (self.term_embedding, self.term_emissions)
        return {table: _TERM_LEARNING_RATE for table in tables if table is not None}

    def inherit(self, earlier: Head) -> None:
        """A level that the earlier head lacks starts as its outermost one, and a term table that it lacks at zero."""
        old = earlier.state_dict()
        for name, weight in self.state_dict().items():
            outermost = name.split(".", 2)[2] if name.startswith("inner.") else name
            start = old.get(name, old.get(outermost))
            if start is not None:
                weight[tuple(map(slice, start.shape))] = start


def _term_table(term_labels: int, width: int) -> nn.Embedding | None:
    """Row 0, no match, stays zero."""
    if not term_labels:
        return None
    return nn.Embedding.from_pretrained(torch.zeros(tag_count(term_labels), width), freeze=False, padding_idx=0)


def fgm_perturbation(
    loss_of: Callable[[Tensor], Tensor], embedded: Tensor, mask: Tensor, size: float
) -> Tensor | float:
    """The change of each row's input, of root mean square `size`, that raises the loss most (Miyato et al. 2017)."""
    if not size:
        return 0.0
    probe = embedded.detach().requires_grad_()
    (gradient,) = torch.autograd.grad(loss_of(probe), probe)  # (B, T, E)
    entries = mask.sum(1)[:, None, None] * embedded.size(2)
    return gradient * (size * entries.sqrt() / (gradient.norm(dim=(1, 2), keepdim=True) + 1e-12))
