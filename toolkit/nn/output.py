"""From a decoder's output to the probability of a piece: written from the vocabulary, or copied from the source."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toolkit.nn.attention import masked_softmax

# The log-probability of writing a piece that can only be copied. Finite, so that a loss is too.
_NEVER = -100.0


def log_likelihoods(hidden: Tensor, table: Tensor, bias: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Of softmax(hidden tableᵀ + bias): the log-probability of each row's target, and its mean over all pieces.

    The (rows, vocabulary) matrix is most of a step's cost, so it is made once and only ever multiplied after that.
    """
    device = hidden.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else hidden.dtype
    with torch.autocast(device, enabled=False):
        log_total = _LogSumExp.apply(hidden.to(dtype), table.to(dtype), bias.to(dtype), targets)
        hidden = hidden.to(table.dtype)
        target_logit = (hidden * table.index_select(0, targets)).sum(1) + bias.index_select(0, targets)
        mean_logit = hidden @ table.mean(0) + bias.mean()
        return target_logit - log_total, mean_logit - log_total


class _LogSumExp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, hidden: Tensor, table: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
        probabilities = torch.addmm(bias, hidden, table.T).softmax(1)
        ctx.save_for_backward(hidden, table, probabilities)
        # Any one piece gives the total away: it is that piece's score less its log-probability.
        exact = torch.promote_types(hidden.dtype, torch.float32)
        score = (hidden.to(exact) * table.index_select(0, targets).to(exact)).sum(1) + bias[targets]
        probability = probabilities.gather(1, targets[:, None])[:, 0].to(exact)
        return score - probability.clamp(min=1e-37).log()

    @staticmethod
    def backward(ctx: Any, *outputs: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        hidden, table, probabilities = ctx.saved_tensors
        scale = outputs[0].to(hidden.dtype)[:, None]
        # One product gives the table's gradient and, in its last row, the bias's.
        table_and_bias = torch.cat([hidden * scale, scale], 1).T @ probabilities
        return (probabilities @ table) * scale, table_and_bias[:-1].T, table_and_bias[-1], None


class Shortlist(nn.Module):
    """The pieces that a search may write, as a mask over the vocabulary. Any other can still be copied.

    Vocabulary selection, as in Jean et al. 2015, with one list for all inputs.
    """

    BLOCK = 16
    pieces: Tensor
    barred: Tensor
    columns: Tensor

    def __init__(self, shortlist: Tensor) -> None:
        super().__init__()
        self.size = int(shortlist.sum())
        filling = (0, -self.size % self.BLOCK)
        self.register_buffer("pieces", F.pad(shortlist.nonzero()[:, 0], filling), persistent=False)
        self.register_buffer("barred", F.pad(torch.zeros(self.size), filling, value=-torch.inf), persistent=False)
        self.blocks = len(self.pieces) // self.BLOCK
        # A piece off the list gets column 0, which is padding's.
        self.register_buffer("columns", (shortlist.cumsum(0) - 1) * shortlist, persistent=False)

    def log_likelihoods(self, hidden: Tensor, table: Tensor, bias: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Over the list alone where that spares a third of the cost, as with a vocabulary that several tasks share."""
        if 3 * self.size > 2 * len(table):
            return log_likelihoods(hidden, table, bias, targets)
        pieces = self.pieces[: self.size]
        columns = self.columns[targets]
        target, mean = log_likelihoods(hidden, table.index_select(0, pieces), bias.index_select(0, pieces), columns)
        return target.masked_fill(columns == 0, _NEVER), mean

    def probabilities(self, hidden: Tensor, table: Tensor, bias: Tensor) -> Tensor:
        """(B, K, size), filled up to whole blocks with zeros."""
        bias = bias.index_select(0, self.pieces) + self.barred
        return F.linear(hidden, table.index_select(0, self.pieces), bias).softmax(-1)

    def best(self, probabilities: Tensor, count: Any) -> tuple[Tensor, Tensor]:
        """The `count` highest, and their pieces. They lie in the `count` best blocks, and maxima are cheap."""
        # Find the best blocks. A block's columns lie `blocks` apart.
        maxima = probabilities.view(probabilities.size(0), -1, self.BLOCK, self.blocks).amax(2)  # (B, K, blocks)
        best_blocks = maxima.topk(count.clamp(max=self.blocks)).indices  # (B, K, count)
        # Find the best of their members.
        members = self.blocks * torch.arange(self.BLOCK, device=maxima.device)[:, None]
        columns = (best_blocks[:, :, None] + members).flatten(2)  # (B, K, BLOCK × count)
        best, ranks = probabilities.gather(2, columns).topk(count.clamp(max=self.size))
        return best, self.pieces[columns.gather(2, ranks)]

    def twins(self, source: Tensor) -> Tensor:
        """(B, T): a place for each place of the source, the same for all that hold one piece."""
        places = torch.ones_like(source).cumsum(1) - 1
        return (source[:, :1] + self.columns).scatter(1, source, places).gather(1, source)

    def best_with_copies(
        self, probabilities: Tensor, count: Any, copied: Tensor, source: Tensor, twins: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`best`, once `copied` (B, K, T) is added to the probabilities of the source's pieces."""
        columns = self.columns[source][:, None].expand_as(copied)  # (B, K, T)
        source = source[:, None].expand_as(copied)
        twins = twins[:, None].expand_as(copied)
        # A piece on the list gets its copies added to its column.
        best, pieces = self.best(probabilities.scatter_add_(2, columns, copied * (columns > 0)), count)
        # One off the list gets them summed at one of its places, and then competes with the best.
        off_list = torch.zeros_like(copied).scatter_add(2, twins, copied * (columns == 0))
        best, ranks = torch.cat([best, off_list], 2).topk(count.clamp(max=self.size))
        return best, torch.cat([pieces, source], 2).gather(2, ranks)


class Pointer(nn.Module):
    """Where in the source to copy from, and the log-odds of copying rather than writing. See et al. 2017."""

    WIDTH = 128

    def __init__(self, query_width: int, state_width: int) -> None:
        super().__init__()
        self.key = nn.Linear(state_width, self.WIDTH, bias=False)
        self.query = nn.Linear(query_width, self.WIDTH)
        self.gates = nn.Linear(query_width, 2)

    def forward(self, queries: Tensor, previous: Tensor, keys: Tensor, source: Tensor) -> tuple[Tensor, Tensor]:
        """queries: (B, Q, ·). previous: (B, Q), the piece last written. source: (B, T). Gives (B, Q, T) and (B, Q)."""
        gates = self.gates(queries).float()  # (B, Q, 2)
        copy_odds = gates[..., 0] - 1
        # Score each place of the source.
        scores = (self.query(queries) * self.WIDTH**-0.5) @ keys.transpose(1, 2)  # (B, Q, T)
        # A rare name comes in several pieces, so the place after the piece just written gets a learned bonus.
        follows = F.pad(source, (1, 0))[:, None, :-1] == previous[..., None]
        bonus = 2 + 4 * gates[..., 1:]
        return masked_softmax(scores + follows * bonus, source[:, None] > 0), copy_odds
