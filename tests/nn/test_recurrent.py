import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from toolkit.config.process import torch_threads
from toolkit.nn import Cell, Recurrent
from toolkit.nn.scan import _FusedScan, _Scan

CELLS = ["gru", "gru-bahdanau", "lstm", "rnn"]
LENGTHS = torch.tensor([6, 1, 4])
MASK = torch.arange(6) < LENGTHS[:, None]


def by_the_equations(cell, inputs):
    w, u, b, c = cell.weights
    h = memory = torch.zeros(cell.width, dtype=inputs.dtype)
    states = []
    for x in inputs:
        if cell.kind == "rnn":
            h = torch.tanh(w @ x + b + u @ h + c)
        elif cell.kind == "lstm":
            i, f, g, o = (w @ x + b + u @ h + c).chunk(4)
            memory = f.sigmoid() * memory + i.sigmoid() * g.tanh()
            h = o.sigmoid() * memory.tanh()
        else:
            (xr, xz, xh), (ur, uz, uh), (cr, cz, ch) = (w @ x + b).chunk(3), u.chunk(3), c.chunk(3)
            r, z = torch.sigmoid(xr + ur @ h + cr), torch.sigmoid(xz + uz @ h + cz)
            if cell.kind == "gru":
                h = z * h + (1 - z) * torch.tanh(xh + r * (uh @ h + ch))
            else:
                h = (1 - z) * h + z * torch.tanh(xh + uh @ (r * h) + ch)
        states.append(h)
    return torch.stack(states)


@pytest.mark.parametrize("kind", CELLS)
def test_each_row_follows_the_equations_whatever_its_padding(kind):
    torch.manual_seed(0)
    layer, inputs = Recurrent(5, 4, kind).double(), torch.randn(3, 6, 5, dtype=torch.float64)
    forward, backward = layer.directions
    for row, length, states in zip(inputs, LENGTHS, layer(inputs, MASK), strict=True):
        real = row[:length]
        expected = torch.cat([by_the_equations(forward, real), by_the_equations(backward, real.flip(0)).flip(0)], 1)
        torch.testing.assert_close(states[:length], expected)


@pytest.mark.parametrize("kind", CELLS)
def test_steps_equal_the_whole_sequence(kind):
    cell, inputs = Cell(kind, 5, 4), torch.randn(6, 2, 5)
    state = initial = torch.randn(2, cell.state_width)
    for x, expected in zip(inputs, cell(inputs, initial), strict=True):
        state = cell.step(cell.project(x), state)
        torch.testing.assert_close(cell.output(state), expected)


@pytest.mark.parametrize(("kind", "reference"), [("gru", nn.GRU), ("lstm", nn.LSTM)])
def test_outputs_and_gradients_equal_torchs_own(kind, reference):
    torch.manual_seed(0)
    ours, theirs = Recurrent(5, 4, kind).double(), reference(5, 4, batch_first=True, bidirectional=True).double()
    for own, other in zip(ours.parameters(), theirs.parameters(), strict=True):
        other.data.copy_(own)
    inputs, slope = torch.randn(3, 6, 5, dtype=torch.float64, requires_grad=True), torch.randn(3, 6, 8).double()
    found = ours(inputs, MASK) * MASK[..., None]
    expected = pad_packed_sequence(theirs(pack_padded_sequence(inputs, LENGTHS, True, False))[0], True)[0]
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        torch.autograd.grad(found, [inputs, *ours.parameters()], slope),
        torch.autograd.grad(expected, [inputs, *theirs.parameters()], slope),
    )


def test_the_initial_state_gets_its_gradient():
    cell, inputs = Cell("gru", 3, 2).double(), torch.randn(4, 2, 3, dtype=torch.float64)
    assert torch.autograd.gradcheck(
        lambda h: cell(inputs, h), torch.randn(2, 2, dtype=torch.float64, requires_grad=True)
    )


@pytest.mark.parametrize("kind", ["gru", "gru-bahdanau", "rnn"])
def test_bfloat16_stays_close_to_float32(kind):
    torch.manual_seed(0)
    layer, inputs = Recurrent(5, 4, kind), torch.randn(3, 6, 5)
    with torch.autocast("cpu", torch.bfloat16):
        rough = layer(inputs, MASK).float()
    exact = layer(inputs, MASK)
    torch.testing.assert_close(rough, exact, atol=0.03, rtol=0)
    gradients = (torch.autograd.grad(states.sum(), list(layer.parameters())) for states in (rough, exact))
    torch.testing.assert_close(*gradients, atol=0.15, rtol=0.05)


@pytest.mark.parametrize("shape", [(1, 1, 1, 16), (2, 7, 15, 48), (2, 3, 70, 80), (1, 5, 33, 32)])
def test_the_fused_kernels_equal_the_loop_in_torch_on_any_threads(shape):
    engine = pytest.importorskip("toolkit.native._engine")
    directions, steps, rows, width = shape
    torch.manual_seed(0)
    sizes = [(directions, steps, rows, 3 * width), (directions, 3 * width, width), (directions, 3 * width)]
    projected, weight, bias, initial = map(torch.randn, [*sizes, (directions, rows, width)])
    projected[0, 0, 0, ::7] *= 100
    slope = torch.randn(steps, directions, rows, width)

    def results(scan, dtype, weight_dtype, *more):
        parts = [projected.to(dtype), (weight / width**0.5).to(weight_dtype), bias.to(weight_dtype), initial.to(dtype)]
        parts = [part.clone().requires_grad_() for part in parts]
        states = scan.apply(*parts, *more)
        return [own.double() for own in (states, *torch.autograd.grad(states, parts, slope.to(dtype)))]

    expected = results(_Scan, torch.float64, torch.float64)
    for name, size in engine.scan_kernels():
        dtype, tolerance = {4: (torch.float32, 2e-6), 2: (torch.bfloat16, 0.03)}[size]
        found = results(_FusedScan, dtype, torch.float32, name)
        for ours, theirs in zip(found, expected, strict=True):
            assert (ours - theirs).abs().max() <= tolerance * theirs.abs().max()
        with torch_threads(3):
            threaded = results(_FusedScan, dtype, torch.float32, name)
        assert all(torch.equal(threaded[index], found[index]) for index in (0, 1, 4))


def test_a_nan_is_not_lost():
    inputs = torch.zeros(2, 1, 4)
    inputs[0, 0, 0] = torch.nan
    assert Cell("gru", 4, 16)(inputs).isnan().all()
