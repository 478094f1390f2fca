"""The GRU's time loop, tuned for a CPU.

All that doesn't depend on the previous step is computed outside the loop, every direction shares one `bmm`, and the
backward pass is written out so that its loop holds three operations.
"""

from typing import Any

import torch
from torch import Tensor


def gru_scan(projected: Tensor, weight: Tensor, bias: Tensor, initial: Tensor) -> Tensor:
    """Run `nn.GRU`'s recurrence in the dtype of `projected`.

    projected: (T, D, B, 3H), `W x + b` for the gates r, z and the candidate. weight: (D, 3H, H). bias: (D, 3H).
    initial: (D, B, H). Returns (T, D, B, H).
    """
    dtype = projected.dtype
    with torch.autocast(projected.device.type, enabled=False):
        states: Tensor = _Scan.apply(projected, weight.to(dtype), bias.to(dtype), initial.to(dtype))
    return states


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, projected: Tensor, weight: Tensor, bias: Tensor, initial: Tensor) -> Tensor:
        steps, width = len(projected), weight.size(2)
        # The loop adds U h in place. The reset gate scales the candidate's U h + b alone, so its W x is kept apart.
        gates = projected.new_empty(projected.shape)
        torch.add(projected[..., : 2 * width], bias[:, None, : 2 * width], out=gates[..., : 2 * width])
        gates[..., 2 * width :] = bias[:, None, 2 * width :]
        candidates = projected[..., 2 * width :].clone(memory_format=torch.contiguous_format)
        states = projected.new_empty(steps + 1, *initial.shape)
        states[0] = state = initial
        transposed = weight.transpose(1, 2).contiguous()
        by_step = (gates, gates[..., : 2 * width], *gates.split(width, -1), candidates, states[1:])
        for all_three, both_gates, reset, update, recurrent, candidate, out in zip(*by_step, strict=True):
            all_three.baddbmm_(state, transposed)
            both_gates.sigmoid_()
            candidate.addcmul_(reset, recurrent).tanh_()
            state = torch.lerp(candidate, state, update, out=out)
        ctx.save_for_backward(gates, candidates, states, weight)
        return states[1:]

    @staticmethod
    def backward(ctx: Any, *outputs: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        gates, candidates, states, weight = ctx.saved_tensors
        steps, directions, rows, width = candidates.shape
        reset, update, recurrent = gates.split(width, -1)
        previous = states[:-1]

        # How a state depends on each part of U h + b, for all steps at once.
        by_candidate = torch.ops.aten.tanh_backward(1 - update, candidates)
        slopes = gates.new_empty(steps, directions, rows, 3, width)
        torch.ops.aten.sigmoid_backward(by_candidate * recurrent, reset, grad_input=slopes[..., 0, :])
        torch.ops.aten.sigmoid_backward(previous - candidates, update, grad_input=slopes[..., 1, :])
        torch.mul(by_candidate, reset, out=slopes[..., 2, :])

        d_states = states.new_empty(states.shape)
        d_states[0], d_states[1:] = 0, outputs[0]
        d_gates = slopes.flatten(3)
        by_step = (d_states[:-1], d_states[1:], d_states[1:].unsqueeze(3), slopes, d_gates, update)
        for d_previous, d_state, d_wide, slope, d_gate, kept in reversed(list(zip(*by_step, strict=True))):
            slope.mul_(d_wide)
            d_previous.addcmul_(d_state, kept).baddbmm_(d_gate, weight)

        flat = [d_gates[:, direction].flatten(0, 1) for direction in range(directions)]
        d_weight = torch.stack([d.T @ previous[:, direction].flatten(0, 1) for direction, d in enumerate(flat)])
        d_bias = torch.stack([d.sum(0) for d in flat])
        torch.mul(d_states[1:], by_candidate, out=slopes[..., 2, :])
        return d_gates, d_weight, d_bias, d_states[0]
