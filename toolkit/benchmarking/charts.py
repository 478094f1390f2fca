"""The report's two charts, in SVG. A variant has the same colour in both."""

from collections.abc import Sequence
from html import escape
from math import ceil, floor

_COLOURS = ("#2563eb", "#d97706", "#059669", "#db2777", "#7c3aed", "#0891b2", "#65a30d", "#b91c1c")
_GREY = "#8b94a3"
_WIDTH = 400


def _colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="#3c4554">{escape(text)}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    return f'<line x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}" stroke="{colour}"/>'


def _chart(title: str, height: int, parts: list[str]) -> str:
    heading = f'<text y="12" font-weight="600">{escape(title)}</text>'
    frame = f'viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{escape(title)}"'
    return f"<div><svg {frame}>{heading}{''.join(parts)}</svg></div>"


def bars(title: str, scores: Sequence[tuple[str, float, float]], baseline: float | None) -> str:
    """Each score with its name and spread, from zero."""
    rows = [(*row, _colour(index)) for index, row in enumerate(scores)]
    rows += [("baseline", baseline, 0, _GREY)] if baseline is not None else []
    scale = (_WIDTH - 45) / max(1, *(score + spread for _, score, spread, _ in rows))
    parts = []
    for index, (name, score, spread, colour) in enumerate(rows):
        y = 40 + 38 * index
        parts += [
            _text(0, y - 4, name),
            f'<rect y="{y}" width="{score * scale:.1f}" height="15" rx="2" fill="{colour}"/>',
        ]
        parts += [_line((score - spread) * scale, y + 7.5, (score + spread) * scale, y + 7.5, "#111")]
        parts.append(_text((score + spread) * scale + 6, y + 12, f"{score:.1f}"))
    return _chart(title, 30 + 38 * len(rows), parts)


def curves(title: str, runs: Sequence[tuple[int, Sequence[Sequence[float]]]]) -> str:
    """Each run's variant and its (step, score) points."""
    points = [point for _, curve in runs for point in curve]
    if not points:
        return ""
    last = max(step for step, _ in points)
    low = floor(min(score for _, score in points))
    tick = max(1, ceil((max(score for _, score in points) - low) / 4))

    def place(step: float, score: float) -> tuple[float, float]:
        return 34 + step / last * (_WIDTH - 44), 150 - (score - low) / tick * 30

    parts = [_text(34, 167, "0"), _text(_WIDTH - 10, 167, f"{last:,}", "end")]
    for score in range(low, low + 5 * tick, tick):
        y = place(0, score)[1]
        parts += [_line(34, y, _WIDTH - 10, y, "#e3e7ee"), _text(28, y + 4, str(score), "end")]
    for variant, curve in runs:
        placed = [place(*point) for point in curve]
        line = " ".join(f"{x:.1f},{y:.1f}" for x, y in placed)
        parts.append(f'<polyline points="{line}" fill="none" stroke="{_colour(variant)}" stroke-width="1.8"/>')
        parts += [f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2.2" fill="{_colour(variant)}"/>' for x, y in placed]
    return _chart(title, 175, parts)
