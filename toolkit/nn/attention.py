"""Attention among an encoder's own states."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Low enough to leave no weight, and finite, so that a row of nothing but padding gives no NaN.
MASKED = -1e9


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    return scores.float().masked_fill(~mask, MASKED).softmax(-1)


class SelfAttention(nn.Module):
    """One residual layer of scaled dot-product attention: (B, T, W) -> (B, T, W)."""

    HEADS = 2
    HEAD_WIDTH = 32
    # Past this length torch's fused kernel takes over, which never holds T × T scores. Below, it is slower on a CPU.
    FUSED_LENGTH = 256

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, 3 * self.HEADS * self.HEAD_WIDTH)
        self.output = nn.Linear(self.HEADS * self.HEAD_WIDTH, width)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        rows, steps = mask.shape
        projected = self.project(states).view(rows, steps, 3, self.HEADS, -1)
        query, key, value = projected.permute(2, 0, 3, 1, 4).unbind()  # (B, heads, T, head width)

        # Each position takes a weighted mean of the real positions' values.
        bias = (~mask[:, None, None]).to(query.dtype) * MASKED
        if not torch.jit.is_tracing() and (states.is_cuda or steps > self.FUSED_LENGTH):
            mixed = F.scaled_dot_product_attention(query, key, value, bias)
        else:
            mixed = (query @ key.transpose(2, 3) * self.HEAD_WIDTH**-0.5 + bias).softmax(-1) @ value

        # Join the heads, and add them to the states.
        update: Tensor = self.output(mixed.transpose(1, 2).flatten(2))  # (B, T, W)
        return states + update


class Pooling(nn.Module):
    """A weighted mean of the states, with learned weights, and perhaps a linear layer: (B, T, W) -> (B, W)."""

    def __init__(self, width: int, has_layer: bool = False) -> None:
        super().__init__()
        self.score = nn.Linear(width, 1, bias=False)
        self.output = nn.Linear(width, width, bias=False) if has_layer else None
        if self.output is not None:
            nn.init.eye_(self.output.weight)

    def weights(self, states: Tensor, mask: Tensor) -> Tensor:
        return masked_softmax(self.score(states)[..., 0], mask) * mask

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        mean = (self.weights(states, mask)[:, None].to(states.dtype) @ states)[:, 0]  # (B, W)
        return mean if self.output is None else self.output(mean)
