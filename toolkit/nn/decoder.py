"""Recurrent decoders. Each reads the previous pieces and the memory, and gives maxout's input at every step."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from toolkit.nn.alignment import Memory
from toolkit.nn.dropout import LockedDropout
from toolkit.nn.recurrent import Cell


class Decoded(NamedTuple):
    """output: the recurrent state sᵢ. context: cᵢ. weights: αᵢ. Each has the steps as its second axis."""

    output: Tensor
    context: Tensor
    weights: Tensor


class Decoder(nn.Module):
    """`forward` is teacher forcing, and `step` is one step of search. An input's K outputs share its memory."""

    state_width: int
    alignment: Any

    def forward(self, previous: Tensor, initial: Tensor, memory: Memory) -> Decoded:
        """previous: (B, K, U, E). initial: (B, K, state_width). The results are (B, K × U, ·)."""
        state = initial
        steps = []
        for embedded in previous.unbind(2):
            decoded, state = self.step(embedded, state, memory)
            steps.append(decoded)
        by_field = zip(*steps, strict=True)
        return Decoded(*(torch.stack(field, 2).flatten(1, 2) for field in by_field))

    def step(self, previous: Tensor, state: Tensor, memory: Memory) -> tuple[Decoded, Tensor]:
        """previous: (B, K, E). state: (B, K, state_width). Returns results of (B, K, ·) and the next state."""
        raise NotImplementedError


class BahdanauDecoder(Decoder):
    """cᵢ attends from sᵢ₋₁; then sᵢ = cell(sᵢ₋₁, yᵢ₋₁, cᵢ), with cᵢ in the candidate and in every gate.

    Bahdanau et al. 2015.
    """

    def __init__(self, cell: str, embedding: int, context: int, width: int, alignment: nn.Module) -> None:
        super().__init__()
        self.cell = Cell(cell, embedding + context, width)
        self.alignment = alignment
        self.state_width = self.cell.state_width

    def step(self, previous: Tensor, state: Tensor, memory: Memory) -> tuple[Decoded, Tensor]:
        # Attend from the state before this step.
        context, weights = self.alignment(self.cell.output(state), memory)  # (B, K, W), (B, K, T)
        # Update it from the previous piece and the context.
        inputs = torch.cat([previous, context], -1)  # (B, K, E + W)
        state = self.cell.step(self.cell.project(inputs), state)
        return Decoded(self.cell.output(state), context, weights), state


class ParallelDecoder(Decoder):
    """A cell over the previous pieces, one attention call for all steps, and a second cell over both.

    No state depends on an earlier step's attention through the first cell, so attention leaves the time loop.
    """

    def __init__(
        self, cell: str, embedding: int, context: int, width: int, alignment: nn.Module, dropout: float
    ) -> None:
        super().__init__()
        self.first = Cell(cell, embedding, width)
        self.second = Cell(cell, width + context, width)
        self.alignment = alignment
        self.dropout = LockedDropout(dropout)
        self.state_width = 2 * self.first.state_width

    def forward(self, previous: Tensor, initial: Tensor, memory: Memory) -> Decoded:
        rows, outputs, steps, _ = previous.shape

        def unroll(cell: Cell, inputs: Tensor, start: Tensor) -> Tensor:
            time_first = inputs.reshape(rows * outputs, steps, -1).transpose(0, 1)  # (U, B × K, ·)
            states: Tensor = cell(time_first, start.flatten(0, 1))
            return states.transpose(0, 1).reshape(rows, outputs * steps, -1)

        first_start, second_start = initial.chunk(2, -1)
        # Read the previous pieces.
        first = unroll(self.first, previous, first_start)  # (B, K × U, H)
        # Attend from every step at once.
        context, weights = self.alignment(first, memory)  # (B, K × U, W), (B, K × U, T)
        # Read both, with a residual connection around the second cell.
        second = unroll(self.second, self.dropout(torch.cat([first, context], -1)), second_start)
        return Decoded(first + second, context, weights)

    def step(self, previous: Tensor, state: Tensor, memory: Memory) -> tuple[Decoded, Tensor]:
        first_state, second_state = state.split(self.first.state_width, -1)
        # Read the previous piece.
        first_state = self.first.step(self.first.project(previous), first_state)
        first = self.first.output(first_state)  # (B, K, H)
        # Attend from there.
        context, weights = self.alignment(first, memory)  # (B, K, W), (B, K, T)
        # Read both, with a residual connection around the second cell.
        second_state = self.second.step(self.second.project(torch.cat([first, context], -1)), second_state)
        second = self.second.output(second_state)
        return Decoded(first + second, context, weights), torch.cat([first_state, second_state], -1)


class Maxout(nn.Module):
    """The larger of two linear maps. Goodfellow et al. 2013."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, 2 * width)
        self.width = width

    def forward(self, inputs: Tensor) -> Tensor:
        first, second = self.linear(inputs).split(self.width, -1)
        larger: Tensor = second + (first - second).relu()  # torch.maximum has a much slower backward pass
        return larger
