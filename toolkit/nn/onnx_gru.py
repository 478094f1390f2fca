"""Both GRU cells as ONNX's own GRU operator, for export. torch's exporter knows only `nn.GRU`'s form."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


def exported_gru(
    inputs: Tensor, lengths: Tensor, weights: Sequence[Sequence[Tensor]], bahdanau: bool, compute: Callable[[], Tensor]
) -> Tensor:
    """inputs: (T, B, ·). Gives (T, D, B, H). `compute` yields the same values in torch, which tracing needs."""

    def reordered(weight: Tensor) -> Tensor:
        # ONNX orders the gates z, r, h. Its z keeps the old state, and Bahdanau's admits the new: σ(−x) = 1 − σ(x).
        reset, update, candidate = weight.detach().chunk(3)
        return torch.cat([-update if bahdanau else update, reset, candidate])

    state = torch._C._get_tracing_state()
    torch._C._set_tracing_state(None)  # type: ignore[attr-defined]
    try:
        parts = [torch.stack([reordered(weight) for weight in kind]) for kind in zip(*weights, strict=True)]
        constants = (parts[0], parts[1], torch.cat(parts[2:], 1))
        values = compute().detach()
        shape = (values.size(3), len(weights))
    finally:
        torch._C._set_tracing_state(state)  # type: ignore[attr-defined]
    states: Tensor = _Operator.apply(inputs, lengths.int(), *constants, lambda: values, *shape, bahdanau)
    return states


class _Operator(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        values: Tensor = arguments[5]()
        return values.clone()

    @staticmethod
    def symbolic(
        graph: Any,
        inputs: Any,
        lengths: Any,
        w: Any,
        r: Any,
        b: Any,
        _: Any,
        width: int,
        directions: int,
        bahdanau: bool,
    ) -> Any:
        settings = {
            "hidden_size_i": int(width),
            "direction_s": "bidirectional" if directions == 2 else "forward",
            "linear_before_reset_i": int(not bahdanau),
        }
        return graph.op("GRU", inputs, w, r, b, lengths, **settings).setType(
            inputs.type().with_sizes([None, directions, None, int(width)])
        )
