"""Draws F1 against words a second on one core, from what ner_speed.py last measured."""

import argparse
import json
from html import escape
from math import ceil, floor, log10
from pathlib import Path

from ner_speed import BERT_IN_8_BITS, RESULTS

WIDTH = 720
HEIGHT = 380
LEFT = 56
RIGHT = WIDTH - 36
TOP = 48
BOTTOM = HEIGHT - 52
F1_STEP = 5
OURS = "#2563eb"
THEIRS = "#6b7280"
PEERS = ("spaCy", BERT_IN_8_BITS)


def text(x: float, y: float, words: str, anchor: str = "middle", colour: str = "#374151", weight: int = 400) -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}" font-weight="{weight}">{escape(words)}</text>'


def line(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<line x1="{x1:.0f}" y1="{y1:.0f}" x2="{x2:.0f}" y2="{y2:.0f}" stroke="#e5e7eb"/>'


def chart(points: dict[str, tuple[float, float]]) -> str:
    """Each name's words a second and F1."""
    speeds, scores = zip(*points.values(), strict=True)
    powers = range(floor(log10(min(speeds))), ceil(log10(max(speeds))) + 1)
    lowest = floor((min(scores) - 1) / F1_STEP) * F1_STEP
    highest = ceil((max(scores) + 2) / F1_STEP) * F1_STEP

    def x_of(speed: float) -> float:
        return LEFT + (log10(speed) - powers[0]) / (powers[-1] - powers[0]) * (RIGHT - LEFT)

    def y_of(score: float) -> float:
        return BOTTOM - (score - lowest) / (highest - lowest) * (BOTTOM - TOP)

    title = "Named entities on CoNLL-2003: F1 against speed"
    parts = [
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        text(LEFT, 26, title, "start", weight=600),
        text((LEFT + RIGHT) / 2, HEIGHT - 12, "words a second on one core, from raw text to records (log scale)"),
    ]
    for speed in (10**power for power in powers):
        parts += [line(x_of(speed), TOP, x_of(speed), BOTTOM), text(x_of(speed), BOTTOM + 18, f"{speed:,}")]
    for score in range(lowest, highest + 1, F1_STEP):
        parts += [line(LEFT, y_of(score), RIGHT, y_of(score)), text(LEFT - 8, y_of(score) + 4, str(score), "end")]

    for name, (speed, score) in points.items():
        colour = THEIRS if name in PEERS else OURS
        x = x_of(speed)
        y = y_of(score)
        parts.append(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="6" fill="{colour}"/>')
        # Labels are about 120 wide, so beside a close neighbour they run away from it.
        gaps = [x_of(other_speed) - x for other_speed, other_f1 in points.values() if abs(y_of(other_f1) - y) < 40]
        anchor = next(("end" if gap > 0 else "start" for gap in gaps if 0 < abs(gap) < 140), "middle")
        parts.append(text(x, y - 12, name, anchor, colour, weight=600))
        parts.append(text(x, y + 22, f"{score:.1f} F1, {float(f'{speed:.3g}'):,.0f}/s", anchor, colour))
    frame = f'viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" role="img" aria-label="{title}"'
    font = 'font-family="system-ui, sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame} {font}>', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the SVG file to write")
    parser.add_argument("models", nargs="+", metavar="NAME=LABEL", help="the models to show beside the peers")
    arguments = parser.parse_args()
    results = json.loads(RESULTS.read_text("utf-8"))
    labels = {name: name for name in PEERS if name in results} | dict(one.split("=", 1) for one in arguments.models)
    points = {label: (results[name]["words/s on 1"], results[name]["f1"]) for name, label in labels.items()}
    arguments.out.write_text(chart(points), "utf-8")


if __name__ == "__main__":
    main()
