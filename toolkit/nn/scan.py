"""The GRU's time loop, tuned for a CPU: in the native engine's fused kernels, or else in torch.

All that doesn't depend on the previous step is computed outside the loop. In torch, every direction shares one `bmm`,
and the backward pass is written out so that its loop holds three operations.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from toolkit.native.runner import is_built

# As in native/training/scan.h.
_WIDTH_STEP = 16
# The kernels were made for a weight that stays in a core's cache.
_WIDEST = 512


def gru_scan(projected: Tensor, weight: Tensor, bias: Tensor, initial: Tensor) -> Tensor:
    """Run `nn.GRU`'s recurrence in the dtype of `projected`.

    projected: (D, T, B, 3H), `W x + b` for the gates r, z and the candidate. weight: (D, 3H, H). bias: (D, 3H).
    initial: (D, B, H). Returns (T, D, B, H).
    """
    dtype = projected.dtype
    states: Tensor
    with torch.autocast(projected.device.type, enabled=False):
        if kernels := _kernels_for(projected):
            states = _FusedScan.apply(projected, weight.float(), bias.float(), initial.to(dtype), kernels)
        else:
            states = _Scan.apply(projected, weight.to(dtype), bias.to(dtype), initial.to(dtype))
    return states


@cache
def fused_kernels() -> dict[torch.dtype, str]:
    """The name of this processor's best kernels for each dtype."""
    if not is_built():
        return {}
    from toolkit.native import _engine

    best = {{4: torch.float32, 2: torch.bfloat16}[size]: name for name, size in reversed(_engine.scan_kernels())}
    # AMX's products are several times as fast as ours, and so are torch's many threads against our one.
    if torch.cpu.get_capabilities().get("amx_bf16"):
        best.pop(torch.bfloat16, None)
    return best if _engine.scans_in_parallel() else {}


def _kernels_for(projected: Tensor) -> str | None:
    width = projected.size(3) // 3
    is_real = type(projected) is Tensor and not torch.compiler.is_compiling()
    if not is_real or width % _WIDTH_STEP or width > _WIDEST or not projected.numel():
        return None
    return fused_kernels().get(projected.dtype)


def _run_fused(kernels: str, shape: tuple[int, ...], floats: dict[str, Tensor], numbers: dict[str, Tensor]) -> None:
    from toolkit.native import _engine

    tensors = {name: own.detach().contiguous().flatten(0, -2) for name, own in (floats | numbers).items()}
    arrays = {name: (own.view(torch.int8) if name in numbers else own).numpy() for name, own in tensors.items()}
    _engine.scan(kernels, shape, arrays, torch.get_num_threads())


class _FusedScan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, projected: Tensor, weight: Tensor, bias: Tensor, initial: Tensor, kernels: str) -> Tensor:
        directions, steps, rows, _ = projected.shape
        width = weight.size(2)
        states = projected.new_empty(steps, directions, rows, width)
        kept = {}
        if any(ctx.needs_input_grad):
            kept["previous"] = projected.new_empty(directions, steps, rows, width)
            kept["gates"] = projected.new_empty(directions, steps, rows, 4 * width)
        numbers = {"projected": projected, "initial": initial, "states": states}
        _run_fused(kernels, (directions, steps, rows, width), {"weight": weight, "bias": bias}, numbers | kept)
        ctx.kernels = kernels
        ctx.save_for_backward(weight, *kept.values())
        return states

    @staticmethod
    def backward(ctx: Any, *outputs: Tensor) -> tuple[Tensor | None, ...]:
        weight, previous, gates = ctx.saved_tensors
        directions, steps, rows, width = previous.shape
        d_projected = previous.new_empty(directions, steps, rows, 3 * width)
        d_recurrent = torch.empty_like(d_projected)
        d_initial = previous.new_empty(directions, rows, width)
        numbers = {"previous": previous, "gates": gates, "d_states": outputs[0]}
        numbers |= {"d_projected": d_projected, "d_recurrent": d_recurrent, "d_initial": d_initial}
        _run_fused(ctx.kernels, previous.shape, {"weight": weight}, numbers)

        # The weights' gradients are sums over all steps, which one product gives.
        flat = d_recurrent.flatten(1, 2)
        d_weight = (flat.mT @ previous.flatten(1, 2)).float() if ctx.needs_input_grad[1] else None
        d_bias = flat.sum(1).float() if ctx.needs_input_grad[2] else None
        return d_projected, d_weight, d_bias, d_initial, None


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, projected: Tensor, weight: Tensor, bias: Tensor, initial: Tensor) -> Tensor:
        directions, steps, rows, _ = projected.shape
        width = weight.size(2)
        # Prediction needs no step's gates again, so all steps share one buffer, which stays in the cache.
        kept = 1 if torch.is_inference_mode_enabled() else steps
        gates = projected.new_empty(kept, directions, rows, 3 * width).expand(steps, -1, -1, -1)
        candidates = projected.new_empty(kept, directions, rows, width).expand(steps, -1, -1, -1)
        states = projected.new_empty(steps + 1, directions, rows, width)
        states[0] = state = initial
        transposed = weight.transpose(1, 2).contiguous()
        bias = bias[:, None]
        inputs = projected.transpose(0, 1).split([2 * width, width], -1)
        by_step = zip(
            *inputs, gates, gates[..., : 2 * width], *gates.split(width, -1), candidates, states[1:], strict=True
        )
        for to_gates, to_candidate, all_three, both_gates, reset, update, recurrent, candidate, out in by_step:
            torch.baddbmm(bias, state, transposed, out=all_three)
            both_gates.add_(to_gates).sigmoid_()
            torch.addcmul(to_candidate, reset, recurrent, out=candidate).tanh_()
            state = torch.lerp(candidate, state, update, out=out)
        ctx.save_for_backward(gates, candidates, states, weight)
        return states[1:]

    @staticmethod
    def backward(ctx: Any, *outputs: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        gates, candidates, states, weight = ctx.saved_tensors
        steps, directions, rows, width = candidates.shape
        reset, update, recurrent = gates.split(width, -1)

        # How a state depends on each part of U h + b, for all steps at once.
        slopes = gates.new_empty(steps, directions, rows, 3, width)
        by_reset, by_update, by_recurrent = slopes.unbind(3)
        admitted = 1 - update
        by_candidate = torch.ops.aten.tanh_backward(admitted, candidates)
        torch.mul(by_candidate, reset, out=by_recurrent)
        torch.mul(by_recurrent, recurrent, out=by_reset).addcmul_(by_reset, reset, value=-1)
        torch.sub(states[1:], candidates, out=by_update).mul_(admitted)

        d_states = states.new_empty(states.shape)
        d_states[0] = 0
        d_states[1:] = outputs[0]
        by_step = (d_states[:-1], d_states[1:], d_states[1:].unsqueeze(3), slopes, slopes.flatten(3), update)
        for d_previous, d_state, d_wide, slope, d_gate, kept in reversed(list(zip(*by_step, strict=True))):
            slope.mul_(d_wide)
            d_previous.addcmul_(d_state, kept).baddbmm_(d_gate, weight)

        d_gates = slopes.flatten(3).transpose(0, 1).contiguous()
        flat = d_gates.flatten(1, 2)
        d_weight = flat.mT @ states[:-1].transpose(0, 1).flatten(1, 2)
        d_bias = flat.sum(1)
        # W x differs from U h only in the candidate, where the reset gate doesn't scale it.
        torch.mul(d_states[1:], by_candidate, out=d_gates.transpose(0, 1)[..., 2 * width :])
        return d_gates, d_weight, d_bias, d_states[0]
