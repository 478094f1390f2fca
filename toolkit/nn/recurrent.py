"""Recurrent cells, and the layer that runs them in both directions over padded rows."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toolkit.nn.onnx_gru import exported_gru
from toolkit.nn.scan import gru_scan

_TORCH_CELLS: dict[str, type[nn.RNNBase]] = {"gru": nn.GRU, "gru-bahdanau": nn.GRU, "lstm": nn.LSTM, "rnn": nn.RNN}


class Cell(nn.Module):
    """One direction of one layer. The weights are in torch's layout, so a GPU gets cuDNN and ONNX its operators.

    A state is (B, H); an LSTM's is (B, 2H), its output followed by its memory.
    """

    def __init__(self, kind: str, inputs: int, width: int) -> None:
        super().__init__()
        self.kind = kind
        self.width = width
        self.state_width = 2 * width if kind == "lstm" else width
        self.core = _TORCH_CELLS[kind](inputs, width)  # type: ignore[call-arg, arg-type]

    @property
    def weights(self) -> list[Tensor]:
        """W, U and their two biases."""
        return list(self.core.all_weights[0])

    def project(self, inputs: Tensor) -> Tensor:
        """`W x + b` for every gate: the part of a step that needs no state."""
        weight, _, bias, _ = self.weights
        return F.linear(inputs, weight, bias)

    def step(self, projected: Tensor, state: Tensor) -> Tensor:
        """The next state, from `project(x)` and the last state."""
        _, weight, _, bias = self.weights
        if self.kind == "rnn":
            return torch.tanh(projected + F.linear(state, weight, bias))
        if self.kind == "lstm":
            output, memory = state.chunk(2, -1)
            admit, forget, candidate, show = (projected + F.linear(output, weight, bias)).chunk(4, -1)
            memory = forget.sigmoid() * memory + admit.sigmoid() * candidate.tanh()
            return torch.cat([show.sigmoid() * memory.tanh(), memory], -1)
        sizes = [2 * self.width, self.width]
        gates, candidate = projected.split(sizes, -1)
        if self.kind == "gru":
            recurrent_gates, recurrent = F.linear(state, weight, bias).split(sizes, -1)
            reset, update = (gates + recurrent_gates).sigmoid().chunk(2, -1)
            candidate = torch.tanh(candidate + reset * recurrent)
            return candidate + update * (state - candidate)
        gate_weight, own_weight = weight.split(sizes)
        gate_bias, own_bias = bias.split(sizes)
        reset, update = (gates + F.linear(state, gate_weight, gate_bias)).sigmoid().chunk(2, -1)
        candidate = torch.tanh(candidate + F.linear(reset * state, own_weight, own_bias))
        return state + update * (candidate - state)

    def output(self, state: Tensor) -> Tensor:
        return state[..., : self.width] if self.kind == "lstm" else state

    def forward(self, inputs: Tensor, initial: Tensor | None = None) -> Tensor:
        """(T, B, inputs) -> (T, B, H), from `initial` or from zeros."""
        if initial is None:
            initial = inputs.new_zeros(inputs.size(1), self.state_width)
        if self.scans(inputs):
            return _scan([self], inputs[None], initial[None])[:, 0]
        if self.kind == "gru-bahdanau":
            states = [initial]
            for projected in self.project(inputs):
                states.append(self.step(projected, states[-1]))
            return torch.stack(states[1:])
        if inputs.is_cuda and torch.is_autocast_enabled("cuda"):
            # Autocast would run cuDNN in float16 even under bfloat16, where no loss scaling saves small gradients.
            with torch.autocast("cuda", enabled=False):
                return self._by_torch(inputs.float(), initial)
        return self._by_torch(inputs, initial)

    def _by_torch(self, inputs: Tensor, initial: Tensor) -> Tensor:
        start = initial[None].to(inputs.dtype)
        # cuDNN refuses a state that isn't contiguous.
        parts = tuple(part.contiguous() for part in start.chunk(2, -1)) if self.kind == "lstm" else start.contiguous()
        outputs: Tensor = self.core(inputs, parts)[0]
        return outputs

    def scans(self, inputs: Tensor) -> bool:
        """Whether the tuned loop serves this call."""
        return self.kind == "gru" and inputs.device.type == "cpu" and not torch.jit.is_tracing()


def _scan(cells: Sequence[Cell], inputs: Tensor, initial: Tensor) -> Tensor:
    """inputs: (D, T, B, inputs). Returns (T, D, B, H)."""
    from_input, from_state, input_bias, state_bias = map(
        torch.stack, zip(*(cell.weights for cell in cells), strict=True)
    )
    projected = torch.baddbmm(input_bias[:, None], inputs.flatten(1, 2), from_input.mT)
    return gru_scan(projected.unflatten(1, inputs.shape[1:3]), from_state, state_bias, initial)


class Recurrent(nn.Module):
    """A recurrent layer: (B, T, inputs) -> (B, T, H per direction), joined as [forward ; backward].

    Nothing is packed. Each row is reversed by its own length, so its padding stays at the end and touches no state.
    """

    def __init__(self, inputs: int, width: int, cell: str = "gru", bidirectional: bool = True) -> None:
        super().__init__()
        self.directions = nn.ModuleList(Cell(cell, inputs, width) for _ in range(1 + bidirectional))
        self.width = width * len(self.directions)

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        cells = [cell for cell in self.directions if isinstance(cell, Cell)]
        if torch.jit.is_tracing() and cells[0].kind.startswith("gru"):
            return self._traced(cells, inputs, mask)
        if len(cells) == 1:
            states: Tensor = cells[0](inputs.transpose(0, 1))
            return states.transpose(0, 1)
        rows, steps = mask.shape
        time = torch.arange(steps, device=mask.device)
        row = torch.arange(rows, device=mask.device)[:, None]
        mirrored = torch.where(mask, mask.sum(1, keepdim=True) - 1 - time, time)  # (B, T)

        # One gather puts time first and lays the reversed rows beside the rows as they are.
        order = torch.stack([(row * steps + time).T, (row * steps + mirrored).T])
        both = inputs.flatten(0, 1).index_select(0, order.flatten()).view(2, steps, rows, -1)
        if cells[0].scans(inputs):
            states = _scan(cells, both, inputs.new_zeros(2, rows, cells[0].width))
        else:
            states = torch.stack([cell(both[side]) for side, cell in enumerate(cells)], 1)
        # Another turns the backward states round again, joins the directions and puts the batch first.
        order = torch.stack([2 * time * rows + row, (2 * mirrored + 1) * rows + row], -1)
        return states.flatten(0, 2).index_select(0, order.flatten()).view(rows, steps, -1)

    def _traced(self, cells: list[Cell], inputs: Tensor, mask: Tensor) -> Tensor:
        def by_direction() -> Tensor:
            return self.forward(inputs, mask).unflatten(2, (len(cells), -1)).permute(1, 2, 0, 3)

        weights = [cell.weights for cell in cells]
        bahdanau = cells[0].kind == "gru-bahdanau"
        states = exported_gru(inputs.transpose(0, 1), mask.sum(1), weights, bahdanau, by_direction)
        return states.permute(2, 0, 1, 3).flatten(2)
