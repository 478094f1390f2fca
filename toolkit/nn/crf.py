"""A linear-chain conditional random field."""

from typing import Any

import torch
from torch import Tensor, nn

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
        emissions, transitions, edge = emissions.float(), self.transitions(), len(self.allowed) - 1
        path = nn.functional.pad(tags.masked_fill(~mask, edge), (1, 1), value=edge)
        steps = transitions.flatten().gather(0, (path[:, :-1] * (edge + 1) + path[:, 1:]).flatten()).view(len(tags), -1)
        gold = (emissions.gather(2, tags[..., None])[..., 0] * mask).sum(1)
        gold = gold + steps.masked_fill(~nn.functional.pad(mask, (1, 0), value=True), 0).sum(1)
        total: Tensor = _LogPartition.apply(emissions if costs is None else emissions + costs, transitions, mask.sum(1))
        return total - gold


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
        marginals = forward * backward
        moves = forward.new_zeros(transitions.shape)
        moves[:-1, :-1] = torch.einsum("tib,tjb->ij", forward[:-1], arriving[1:]) * transitions[:-1, :-1].cpu().exp()
        moves[-1, :-1] = marginals[0].sum(1)
        moves[:-1, -1] = marginals[lengths.cpu() - 1, :, torch.arange(len(lengths))].sum(0)
        return marginals.permute(2, 0, 1).to(transitions), moves.to(transitions), None
