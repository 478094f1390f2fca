"""The bidirectional GRU layer against packed `nn.GRU`, forward and backward, in float32."""

from collections.abc import Callable
from statistics import geometric_mean, median
from time import perf_counter

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from toolkit.config.process import tune_process
from toolkit.console import table
from toolkit.nn import Recurrent

SHAPES = ((32, 24, 128), (64, 24, 256), (32, 160, 128))
ROUNDS = 30


def seconds(forward: Callable[[], Tensor], gradient: Tensor) -> float:
    started = perf_counter()
    forward().backward(gradient)
    return perf_counter() - started


def compare(rows: int, steps: int, width: int) -> tuple[float, float]:
    """Rows are 85% to 100% of the longest, as in a batch from a length bucket. The sides take turns."""
    lengths = torch.linspace(steps, 0.85 * steps, rows).round().long()
    inputs = torch.randn(rows, steps, width, requires_grad=True)
    mask = torch.arange(steps) < lengths[:, None]
    theirs = nn.GRU(width, width, batch_first=True, bidirectional=True)
    ours = Recurrent(width, width)
    gradient = torch.randn(rows, steps, 2 * width)

    def packed() -> Tensor:
        return pad_packed_sequence(theirs(pack_padded_sequence(inputs, lengths, batch_first=True))[0], True)[0]

    times = [(seconds(packed, gradient), seconds(lambda: ours(inputs, mask), gradient)) for _ in range(3 + ROUNDS)]
    return median(pair[0] for pair in times[3:]), median(pair[1] for pair in times[3:])


def main() -> None:
    tune_process()
    results = {"×".join(map(str, shape)): compare(*shape) for shape in SHAPES}
    rows = [[name, 1000 * theirs, 1000 * ours, theirs / ours] for name, (theirs, ours) in results.items()]
    mean = geometric_mean(theirs / ours for theirs, ours in results.values())
    print(
        table([["batch×time×width", "packed nn.GRU, ms", "ours, ms", "ratio"], *rows, ["geometric mean", "", "", mean]])
    )


if __name__ == "__main__":
    main()
