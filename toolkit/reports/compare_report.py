"""A comparison, for a terminal and as a page."""

from toolkit.console import count, printable, table
from toolkit.io.rows import Record
from toolkit.reports.compare import SAMPLES, Change, Comparison, Disagreement, System
from toolkit.reports.excerpts import excerpt_drawings, excerpt_lines
from toolkit.views.charts import forest
from toolkit.views.page import render

_PRINTED = 3
_DRAWN = 50
_METHOD = (
    f"Intervals are from a paired bootstrap of {SAMPLES:,} samples. They cover the choice of test records, and not "
)
_METHOD += "what another seed in training would change."


def verdict(result: Comparison) -> str:
    metric = result.task.main_metric
    change = result.changes[metric]
    size = f"B - A is {change.difference:+.2f} {metric}, with a 95% interval from {_interval(change)}"
    if change.winner:
        return f"{change.winner} is better: {size}."
    return f"These {count(len(result.gold), 'record')} can't tell A from B: {size}."


def _interval(change: Change) -> str:
    return f"{change.interval[0]:+.2f} to {change.interval[1]:+.2f}"


def _introduced(letter: str, system: System) -> str:
    speed = "" if system.speed is None else f", {system.speed:,.0f} records a second"
    return f"{letter}: {system.name}{speed}"


def _shown_changes(result: Comparison) -> dict[str, Change]:
    """Every metric in all, and one for each label or part."""
    whole = {metric: change for metric, change in result.changes.items() if "/" not in metric}
    parts = {metric: change for metric, change in result.changes.items() if "/" in metric}
    by_f1 = {metric: change for metric, change in parts.items() if metric.startswith("f1/")}
    return whole | dict(sorted((by_f1 or parts).items()))


def _rows(name: str, result: Comparison) -> list[list[object]]:
    rows: list[list[object]] = [[name, "A", "B", "B - A", "95% interval", "better"]]
    for metric, change in _shown_changes(result).items():
        rows.append([f"  {metric}", change.a, change.b, f"{change.difference:+.2f}", _interval(change), change.winner])
    return rows


def _summary(letter: str, own: list[Disagreement]) -> str:
    right = sum(one.is_right for one in own)
    other = "B" if letter == "A" else "A"
    closer = f", and is closer on {len(own) - right:,} more" if len(own) > right else ""
    return f"{letter} gets {count(right, 'input')} right that {other} gets wrong{closer}"


def _sides(found: list[Disagreement]) -> dict[str, list[Disagreement]]:
    return {letter: [one for one in found if one.winner == letter] for letter in "BA"}


def _outputs(one: Disagreement) -> dict[str, Record]:
    return {"gold": one.gold, "A": one.a, "B": one.b}


def as_text(name: str, result: Comparison, found: list[Disagreement]) -> str:
    systems = f"{_introduced('A', result.a)}\n{_introduced('B', result.b)}"
    parts = [systems, table(_rows(name, result))]
    for letter, own in _sides(found).items():
        parts.append(_summary(letter, own) + (", such as:" if own else "."))
        shortest = sorted(own, key=lambda one: (not one.is_right, len(one.gold[result.task.inputs[0]]) // 80))
        for one in shortest[:_PRINTED]:
            lines = excerpt_lines(result.task, _outputs(one))
            width = max(len(title) for title, _ in lines)
            parts.append("\n".join(f"  {title:<{width}}  {_clipped(text)}" for title, text in lines))
    return printable("\n\n".join([*parts, verdict(result)]))


def _clipped(text: str, limit: int = 300) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def as_page(name: str, result: Comparison, found: list[Disagreement], data: str) -> str:
    about = [_introduced("A", result.a), _introduced("B", result.b), f"On {count(len(result.gold), 'record')}: {data}"]
    differences = {metric: (change.difference, *change.interval) for metric, change in _shown_changes(result).items()}
    sides = [
        (
            _summary(letter, own),
            [excerpt_drawings(result.task, _outputs(one)) for one in own[:_DRAWN]],
            len(own) > _DRAWN,
        )
        for letter, own in _sides(found).items()
    ]
    chart = forest("B - A: to the left A is better, to the right B", differences)
    shown = {"verdict": verdict(result), "scores": _rows(name, result), "method": _METHOD}
    return render("comparison.html", title="Comparison", about=about, chart=chart, sides=sides, **shown)
