"""The reports' charts, as SVG. Only drawing one loads matplotlib."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GREY = "#8b94a3"
_LONGEST_NAME = 28
_STYLE: Any = {
    # Labels are the user's: they stay text, and a dollar sign in them is no formula.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "svg.hashsalt": "toolkit",
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "grid.color": "#e3e7ee",
    "legend.frameon": False,
}


def svg(draw: Callable[[Any], None], width: float = 4.6, height: float = 2.6, panels: int = 1) -> str:
    """What `draw` puts on its axes, or on an array of them. Sizes are in inches."""
    from matplotlib import style
    from matplotlib.figure import Figure

    content = io.StringIO()
    # The browser draws the text, so it doesn't matter that matplotlib's own font lacks a script.
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure((width, height), layout="constrained")
        draw(figure.subplots(1, panels))
        figure.savefig(content, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return content.getvalue()[content.getvalue().index("<svg") :]


def _rows_named(axes: "Axes", names: Sequence[str]) -> None:
    short = [name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…" for name in names]
    axes.set_yticks(range(len(names)), short)
    axes.set_ylim(len(names) - 0.5, -0.5)


def bars(title: str, scores: Mapping[str, tuple[float, float]], baseline: float | None) -> str:
    """Each variant's score and spread, on the whole scale from 0 to 100, so that a low score looks low."""
    rows = [(name, *own, f"C{number}") for number, (name, own) in enumerate(scores.items())]
    rows += [("baseline", baseline, 0.0, _GREY)] if baseline is not None else []
    names, means, spreads, colours = zip(*rows, strict=True)

    def draw(axes: "Axes") -> None:
        drawn = axes.barh(range(len(rows)), means, 0.6, xerr=spreads if any(spreads) else None, color=colours)
        axes.bar_label(drawn, fmt="%.1f", padding=3)
        axes.set(title=title, xlim=(0, 1.1 * max(100, *means)))
        _rows_named(axes, names)

    return svg(draw, height=0.7 + 0.35 * len(rows))


def curves(title: str, runs: Sequence[tuple[int, Sequence[Sequence[float]]]]) -> str:
    """Each run's variant, whose colour it has in `bars` too, and its (step, score) points."""

    def draw(axes: "Axes") -> None:
        for variant, points in runs:
            axes.plot(*zip(*points, strict=True), marker="o", markersize=2.5, color=f"C{variant}")
        axes.set(title=title, xlabel="step", xlim=(0, None))
        axes.grid(axis="y")

    return svg(draw, height=2.0)


def bands(label: str, lines: Mapping[str, Sequence[tuple[float, float, float, float]]]) -> str:
    """Percentages over a threshold from 0 to 1. A point is the threshold, the value, and its interval's two ends."""

    def draw(axes: "Axes") -> None:
        for name, points in lines.items():
            thresholds, values, lows, highs = zip(*points, strict=True) if points else ((),) * 4
            (line,) = axes.plot(thresholds, values, label=name)
            axes.fill_between(thresholds, lows, highs, color=line.get_color(), alpha=0.18, linewidth=0)
        axes.set(xlabel=label, ylabel="%", xlim=(0, 1), ylim=(None, 100.5))
        axes.grid(axis="y")
        axes.legend()

    return svg(draw)


def forest(label: str, differences: Mapping[str, tuple[float, float, float]]) -> str:
    """Each difference with its interval's two ends, around a line at zero. One that leaves zero out is coloured."""
    reach = 1.1 * max(0.1, *(abs(number) for own in differences.values() for number in own))

    def draw(axes: "Axes") -> None:
        axes.axvline(0, color=_GREY, linewidth=1)
        for row, (difference, low, high) in enumerate(differences.values()):
            colour = "#15803d" if low > 0 else "#b91c1c" if high < 0 else "#5b6575"
            axes.plot([low, high], [row, row], color=colour)
            axes.plot(difference, row, "o", color=colour, markersize=4)
        axes.set(xlabel=label, xlim=(-reach, reach))
        _rows_named(axes, list(differences))

    return svg(draw, height=0.7 + 0.25 * len(differences))
