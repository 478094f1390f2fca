"""The page that `test --out` writes."""

from collections.abc import Mapping
from html import escape

import numpy as np

from toolkit.analysis.excerpts import STYLE, html_excerpt, html_table
from toolkit.analysis.thresholds import Share, Thresholds, thresholds
from toolkit.console import count, score_rows
from toolkit.model.evaluation import Evaluation
from toolkit.views.drawings import paragraph
from toolkit.views.page import card, page

_MISTAKES = 20
_COLOURS = {"precision": "#2563eb", "recall": "#d97706"}
_LEFT = 34
_TOP = 26
_WIDTH = 356
_HEIGHT = 180


def score_report(results: Mapping[str, Evaluation], about: str) -> str:
    cards = [STYLE, paragraph(about, "note")]
    for name, result in results.items():
        notes = [f"{count(len(result.gold), 'record')}.", *result.remarks()]
        remarks = "".join(paragraph(note, "note") for note in notes)
        cards.append(card(f"<h2>{escape(name)}</h2>{html_table(score_rows('', result.scores))}{remarks}"))
        if by_score := thresholds(result):
            both = f'<div class="charts"><div>{_chart(by_score)}</div>{html_table(by_score.rows())}</div>'
            cards.append(card(f"<h2>Precision and recall by --min-score</h2>{both}"))
        if confusions := result.task.diagnostics.confusions(result.predicted, result.gold):
            cards.append(card(f"<h2>What was taken for what</h2>{html_table(confusions)}"))
        if mistakes := result.mistakes():
            worst = [{key: entry[key] for key in ("gold", "predicted")} for entry in mistakes[:_MISTAKES]]
            drawn = "".join(html_excerpt(result.task, pair) for pair in worst)
            cards.append(card(f"<h2>The worst {len(worst)} of {count(len(mistakes), 'wrong output')}</h2>{drawn}"))
    return page("Scores", "\n".join(cards))


def _x(min_score: float) -> str:
    return f"{_LEFT + min_score * _WIDTH:.1f}"


def _y(percent: float, floor: int) -> float:
    return round(_TOP + (100 - percent) / (100 - floor) * _HEIGHT, 1)


def _text(x: object, y: float, text: object, anchor: str, colour: str = "#5b6575") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{text}</text>'


def _chart(by_score: Thresholds) -> str:
    points = {float(min_score): by_score.at(min_score)[1:] for min_score in np.linspace(0, 0.99, 100)}
    lowest = min((share.low for shares in points.values() for share in shares if share), default=0)
    floor = int(lowest // 10) * 10
    bottom = _TOP + _HEIGHT
    parts = []
    for tick in range(6):
        percent = floor + tick * (100 - floor) // 5
        parts.append(f'<path d="M{_x(0)} {_y(percent, floor)}H{_x(1)}" stroke="#d9dee7"/>')
        parts.append(_text(_LEFT - 6, _y(percent, floor) + 4, percent, "end"))
        parts.append(_text(_x(tick / 5), bottom + 15, f"{tick / 5:g}", "middle"))
    parts.append(_text(_x(0.5), bottom + 31, "--min-score; the bands are 95% intervals", "middle"))
    for index, (name, colour) in enumerate(_COLOURS.items()):
        curve = {min_score: share for min_score, shares in points.items() if (share := shares[index])}
        parts.append(_curve(curve, floor, colour))
        parts.append(_text(_x(0.25 * index), 14, f"● {name}", "start", colour))
    frame = f'viewBox="0 0 400 {bottom + 38}" role="img" aria-label="Precision and recall by threshold"'
    return f"<svg {frame}>{''.join(parts)}</svg>"


def _curve(shares: Mapping[float, Share], floor: int, colour: str) -> str:
    line = [f"{_x(min_score)},{_y(share.value, floor)}" for min_score, share in shares.items()]
    upper = [f"{_x(min_score)},{_y(share.high, floor)}" for min_score, share in shares.items()]
    lower = [f"{_x(min_score)},{_y(share.low, floor)}" for min_score, share in shares.items()]
    band = f'<polygon points="{" ".join(upper + lower[::-1])}" fill="{colour}" opacity=".18"/>'
    return f'{band}<polyline points="{" ".join(line)}" fill="none" stroke="{colour}" stroke-width="1.8"/>'
