"""A linear-chain conditional random field (Lafferty et al. 2001).

B: rows. T: words. L: tags.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toolkit.decoding.viterbi import forward_backward


class CRF(nn.Module):
    """`allowed` is (L + 1, L + 1), from row to column. Its last index stands for the edge of the text."""

    allowed: Tensor

    def __init__(self, allowed: Tensor) -> None:
        super().__init__()
        # The edge comes first in the weights, so that more tags can be added at the end.
        self.scores = nn.Parameter(torch.zeros(allowed.shape))
        self.register_buffer("allowed", allowed, persistent=False)

    def transitions(self) -> Tensor:
        return self.scores.roll((-1, -1), (0, 1)).masked_fill(~self.allowed, -torch.inf)

    def forward(self, emissions: Tensor, tags: Tensor, mask: Tensor, costs: Tensor | None = None) -> Tensor:
        """Each row's negative log-likelihood. emissions: (B, T, L). tags, mask: (B, T), with no empty row.

        `costs`, (B, T, L), makes the wrong tags that it names dearer (the softmax-margin loss).
        """
        emissions = emissions.float()
        transitions = self.transitions()
        edge = len(transitions) - 1

        # The gold path's score: its emissions, and its transitions from edge to edge.
        gold_emissions = emissions.gather(2, tags[..., None])[..., 0] * mask  # (B, T)
        path = F.pad(tags.masked_fill(~mask, edge), (1, 1), value=edge)  # (B, T + 2)
        pairs = path[:, :-1] * len(transitions) + path[:, 1:]  # (B, T + 1)
        gold_transitions = transitions.flatten().gather(0, pairs.flatten()).view_as(pairs)
        gold_transitions = gold_transitions.masked_fill(~F.pad(mask, (1, 0), value=True), 0)
        gold = gold_emissions.sum(1) + gold_transitions.sum(1)  # (B,)

        return _log_partition(emissions, transitions, mask, costs) - gold

    def cross_entropy(
        self, emissions: Tensor, marginals: Tensor, moves: Tensor, mask: Tensor, costs: Tensor | None = None
    ) -> Tensor:
        """Each row's expected negative log-likelihood, under another distribution of paths (Wang et al. 2021).

        That takes only its `marginals`, (B, T, L), and its expected count of each transition, (B, L + 1, L + 1).
        """
        emissions = emissions.float()
        transitions = self.transitions()
        expected_emissions = (marginals * emissions).sum((1, 2))
        expected_transitions = (moves * transitions.masked_fill(~self.allowed, 0)).sum((1, 2))
        return _log_partition(emissions, transitions, mask, costs) - expected_emissions - expected_transitions


def _log_partition(emissions: Tensor, transitions: Tensor, mask: Tensor, costs: Tensor | None) -> Tensor:
    """The scores of all paths, summed by the forward algorithm: (B,)."""
    if costs is not None:
        emissions = emissions + costs
    log_partition: Tensor = _LogPartition.apply(emissions, transitions, mask.sum(1))
    return log_partition


class _LogPartition(torch.autograd.Function):
    """Its gradients are the marginals. The steps are tiny, and NumPy takes them several times as fast as autograd."""

    @staticmethod
    def forward(ctx: Any, emissions: Tensor, transitions: Tensor, lengths: Tensor) -> Tensor:
        lattice = forward_backward(*(part.detach().cpu().numpy() for part in (emissions, transitions, lengths)))
        *parts, log_partition = (torch.from_numpy(part) for part in lattice)
        ctx.parts = parts
        ctx.save_for_backward(transitions, lengths)
        return log_partition.to(emissions)

    @staticmethod
    def backward(ctx: Any, *outputs: Tensor) -> tuple[Tensor, Tensor, None]:
        transitions, lengths = ctx.saved_tensors
        forward, backward, arriving = ctx.parts
        forward = forward * outputs[0].cpu()

        # An emission's gradient is its tag's marginal.
        marginals = forward * backward  # (T, L, B)

        # A transition's is its expected count: between words, out of the edge, and into it.
        moves = forward.new_zeros(transitions.shape)
        moves[:-1, :-1] = torch.einsum("tib,tjb->ij", forward[:-1], arriving[1:]) * transitions[:-1, :-1].cpu().exp()
        moves[-1, :-1] = marginals[0].sum(1)
        moves[:-1, -1] = marginals[lengths.cpu() - 1, :, torch.arange(len(lengths))].sum(0)
        return marginals.permute(2, 0, 1).to(transitions), moves.to(transitions), None
