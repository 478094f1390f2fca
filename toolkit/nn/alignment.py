"""A decoder's attention over the encoder's states: soft, mixed, hard, or none at all."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from toolkit.nn.attention import masked_softmax


class Memory(NamedTuple):
    """states: (B, T, W). keys: (B, T, A), the part of the scores that no query changes. mask: (B, T)."""

    states: Tensor
    keys: Tensor
    mask: Tensor


class Alignment(nn.Module):
    """(queries (B, Q, H), memory) -> (contexts (B, Q, W), weights (B, Q, T)), with c = Σ α h."""

    def __init__(self, query_width: int, state_width: int, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(query_width, width, bias=False)
        self.key = nn.Linear(state_width, width, bias=False)

    def remember(self, states: Tensor, mask: Tensor) -> Memory:
        return Memory(states, self.key(states), mask)

    def scores(self, queries: Tensor, memory: Memory) -> Tensor:
        """e = (Wa s) · (Ua h) / √A"""
        scores: Tensor = self.query(queries) @ memory.keys.transpose(1, 2) * self.key.out_features**-0.5
        return scores

    def weights(self, queries: Tensor, memory: Memory) -> Tensor:
        return masked_softmax(self.scores(queries, memory), memory.mask[:, None])

    def forward(self, queries: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        weights = self.weights(queries, memory)  # (B, Q, T)
        return weights.to(memory.states.dtype) @ memory.states, weights


class DotAlignment(Alignment):
    """Multi-head scaled dot-product attention (Vaswani et al. 2017), whose values are the states themselves.

    Each head weighs its own slice of the states, and the weights shown are the heads' mean.
    """

    def __init__(self, query_width: int, state_width: int, width: int, heads: int = 1) -> None:
        super().__init__(query_width, state_width, width)
        self.heads = heads

    def _by_head(self, joined: Tensor) -> Tensor:
        """(B, N, heads × X) -> (B, heads, N, X)"""
        return joined.reshape(joined.size(0), joined.size(1), self.heads, -1).transpose(1, 2).contiguous()

    def remember(self, states: Tensor, mask: Tensor) -> Memory:
        return Memory(self._by_head(states), self._by_head(self.key(states)), mask)

    def forward(self, queries: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        # Each head scores every state.
        scale = (self.key.out_features / self.heads) ** -0.5
        queries = self._by_head(self.query(queries) * scale)  # (B, heads, Q, A / heads)
        scores = queries @ memory.keys.transpose(2, 3)  # (B, heads, Q, T)
        weights = masked_softmax(scores, memory.mask[:, None, None])
        # The heads' contexts are joined again.
        contexts = weights.to(memory.states.dtype) @ memory.states  # (B, heads, Q, W / heads)
        return contexts.transpose(1, 2).flatten(2), weights.mean(1)


class AdditiveAlignment(Alignment):
    """e = vᵀ tanh(Wa s + Ua h). Bahdanau et al. 2015."""

    def __init__(self, query_width: int, state_width: int, width: int) -> None:
        super().__init__(query_width, state_width, width)
        self.v = nn.Linear(width, 1, bias=False)

    def scores(self, queries: Tensor, memory: Memory) -> Tensor:
        pairs = self.query(queries)[:, :, None] + memory.keys[:, None]  # (B, Q, T, A)
        scores: Tensor = self.v(pairs.tanh_())[..., 0]
        return scores


class LocalAlignment(Alignment):
    """p = (T − 1) σ(vpᵀ tanh(Wp s)); soft weights within `window` of p, times a Gaussian. Luong et al. 2015."""

    def __init__(self, query_width: int, state_width: int, width: int, window: int) -> None:
        super().__init__(query_width, state_width, width)
        self.window = window
        self.position = nn.Sequential(nn.Linear(query_width, width), nn.Tanh(), nn.Linear(width, 1))

    def weights(self, queries: Tensor, memory: Memory) -> Tensor:
        # Predict where to look.
        last = (memory.mask.sum(1) - 1)[:, None, None]
        centre = last * self.position(queries).float().sigmoid()  # (B, Q, 1)
        distance = torch.arange(memory.mask.size(1), device=centre.device) - centre  # (B, Q, T)
        # Attend within the window, and favour its middle.
        inside = memory.mask[:, None] & (distance.abs() <= self.window)
        gaussian = torch.exp(-2 * (distance / self.window) ** 2)
        return masked_softmax(self.scores(queries, memory), inside) * gaussian


class HardAlignment(Alignment):
    """One state: sampled in training, with straight-through gradients, and the best at prediction. Xu et al. 2015."""

    def weights(self, queries: Tensor, memory: Memory) -> Tensor:
        soft = super().weights(queries, memory)
        # Dividing by exponential noise makes the largest entry a sample from the distribution.
        noisy = soft / torch.empty_like(soft).exponential_().clamp(min=1e-20) if self.training else soft
        chosen = (torch.arange(soft.size(2), device=soft.device) == noisy.argmax(2, keepdim=True)).to(soft.dtype)
        # The straight-through estimator: the value is one-hot, and the gradient is the soft weights'.
        return chosen + (soft - soft.detach()) if self.training else chosen


class NoAlignment(nn.Module):
    """The fixed-vector Seq2Seq: its memory holds one state, c, which every step gets."""

    def remember(self, states: Tensor, mask: Tensor) -> Memory:
        return Memory(states, states[..., :1], mask)

    def forward(self, queries: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        ones = torch.ones_like(queries[..., :1])  # (B, Q, 1)
        return ones * memory.states, ones.float()
