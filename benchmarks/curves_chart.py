"""The learning curves as one SVG, with a panel for each set."""

from html import escape
from math import inf

COLOURS = ["#8a8f98", "#1f6fd6", "#d9822b", "#2f9e63"]
PANEL_WIDTH = 220
PLOT_WIDTH = 170
TOP = 56
PLOT_HEIGHT = 190
LEFT = 40

Scores = dict[tuple[str, str, str], float]


def size_order(size: str) -> float:
    return inf if size == "all" else int(size)


def _text(x: float, y: float, words: str, style: str = 'text-anchor="middle"') -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def _y(f1: float) -> float:
    return TOP + PLOT_HEIGHT * (1 - f1 / 100)


def _panel(scores: Scores, data: str, rows: list[str], left: float) -> list[str]:
    sizes = sorted({size for _, _, size in scores}, key=size_order)
    step = (PLOT_WIDTH - 24) / max(len(sizes) - 1, 1)
    xs = {size: left + 12 + step * number for number, size in enumerate(sizes)}
    parts = [_text(left + PLOT_WIDTH / 2, TOP - 10, data, 'text-anchor="middle" font-weight="bold"')]
    for f1 in range(0, 101, 20):
        parts.append(f'<path d="M{left} {_y(f1):.1f}h{PLOT_WIDTH}" stroke="#e3e5e8"/>')
        parts.append(_text(left - 6, _y(f1) + 4, str(f1), 'text-anchor="end"'))
    parts += [_text(x, TOP + PLOT_HEIGHT + 16, size) for size, x in xs.items()]
    for row, colour in zip(rows, COLOURS, strict=False):
        points = [(x, _y(scores[row, data, size])) for size, x in xs.items() if (row, data, size) in scores]
        line = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="{colour}"/>' for x, y in points]
    return parts


def chart(scores: Scores, sets: list[str], rows: list[str]) -> str:
    width = PANEL_WIDTH * len(sets) + 10
    height = TOP + PLOT_HEIGHT + 44
    parts = [f'<rect width="{width}" height="{height}" fill="white"/>']
    for number, (row, colour) in enumerate(zip(rows, COLOURS, strict=False)):
        parts.append(f'<circle cx="{LEFT + 150 * number}" cy="16" r="5" fill="{colour}"/>')
        parts.append(_text(LEFT + 150 * number + 10, 20, row, 'text-anchor="start"'))
    for number, data in enumerate(sets):
        parts += _panel(scores, data, rows, LEFT + PANEL_WIDTH * number)
    parts.append(_text(width / 2, height - 8, "F1 on the test split, by the number of labelled sentences"))
    style = 'font-family="sans-serif" font-size="12" fill="#30343b"'
    body = "\n".join(parts)
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" {style}>\n{body}\n</svg>\n'
