"""A benchmark's results, summed up over seeds, as a table and as a page."""

from statistics import fmean, stdev
from typing import Any

from toolkit.benchmarking.suite import ResultRow
from toolkit.console import duration, table
from toolkit.views.charts import bars, curves
from toolkit.views.page import render

DEMONSTRATION = (
    "A demonstration: the built-in samples are tiny and model-labelled, so their scores say nothing of real data."
)
_AVERAGED = ("parameters", "disk_bytes", "train_seconds", "records_per_second", "peak_memory_bytes")


def summarize(rows: list[ResultRow]) -> list[ResultRow]:
    """A row for each task and variant. `spread` is the standard deviation over seeds."""
    groups: dict[tuple[str, str], list[ResultRow]] = {}
    for row in rows:
        if "error" not in row:
            groups.setdefault((row["task"], row["variant"]), []).append(row)
    summary = []
    for runs in groups.values():
        scores = {name: [run["metrics"][name] for run in runs] for name in runs[0]["metrics"] if "/" not in name}
        entry = {key: value for key, value in runs[0].items() if key not in ("seed", "curve")}
        entry |= {key: fmean(run[key] for run in runs) for key in _AVERAGED}
        spread = {name: stdev(values) for name, values in scores.items() if len(values) > 1}
        summary.append(
            entry | {"seeds": len(runs), "metrics": {n: fmean(v) for n, v in scores.items()}, "spread": spread}
        )
    tasks = list(dict.fromkeys(row["task"] for row in summary))
    return sorted(summary, key=lambda row: tasks.index(row["task"]))


def _score(row: ResultRow, metric: str) -> str:
    return f"{row['metrics'][metric]:.1f}" + (f" ± {row['spread'][metric]:.1f}" if row["spread"] else "")


def _costs(row: ResultRow) -> dict[str, str]:
    return {
        "baseline": f"{row['baseline']['metrics'][row['main_metric']]:.1f}" if row["baseline"] else "",
        "parameters": f"{row['parameters'] / 1e6:.2f} M",
        "on disk": f"{row['disk_bytes'] / 1e6:.1f} MB",
        "training": duration(row["train_seconds"]),
        "records/s": f"{row['records_per_second']:,.0f}",
        "peak memory": f"{row['peak_memory_bytes'] / 1e9:.2f} GB",
    }


def _machine(results: dict[str, Any]) -> str:
    hardware = results["hardware"]
    versions = ", ".join(f"{name} {number}" for name, number in results["versions"].items())
    return (
        f"{hardware['cpu']}, {hardware['cores']} cores, {hardware['gpu'] or 'no GPU'}, {hardware['system']}; {versions}"
    )


def _failures(results: dict[str, Any]) -> list[str]:
    return [
        f"{r['task']} ({r['variant']}, seed {r['seed']}) failed: {r['error']}" for r in results["runs"] if "error" in r
    ]


def _rows(cells: list[dict[str, str]]) -> list[list[str]]:
    return [list(cells[0]), *(list(row.values()) for row in cells)] if cells else []


def _overview(row: ResultRow) -> dict[str, str]:
    return {
        "task": row["task"],
        "model": row["variant"],
        "starts from": row["init"],
        "data": row["data"],
        "metric": f"{row['scored_on']} {row['main_metric']}",
        "score": _score(row, row["main_metric"]),
    }


def as_text(results: dict[str, Any]) -> str:
    rows = _rows([_overview(row) | _costs(row) for row in results["summary"]])
    lines = [DEMONSTRATION] if results["demonstration"] else []
    return "\n".join([*lines, *([table(rows)] if rows else []), *_failures(results), _machine(results)])


def as_page(results: dict[str, Any]) -> str:
    summary = results["summary"]
    headline = ("baseline", "training", "records/s")
    return render(
        "benchmark.html",
        title="Benchmark",
        demonstration=results["demonstration"] and DEMONSTRATION,
        overview=_rows([_overview(row) | {name: _costs(row)[name] for name in headline} for row in summary]),
        failures=_failures(results),
        tasks=[_task_section(task, results) for task in dict.fromkeys(row["task"] for row in summary)],
        machine=_machine(results),
    )


def _task_section(task: str, results: dict[str, Any]) -> dict[str, Any]:
    rows = [row for row in results["summary"] if row["task"] == task]
    first = rows[0]
    metric = first["main_metric"]
    about = f"{first['data']}: {first['train_records']:,} records to train on, "
    about += f"and {first['scored_records']:,} {first['scored_on']} records."
    about += f" The baseline is: {first['baseline']['name']}, in {metric}." if first["baseline"] else ""
    cells = [
        {"model": row["variant"]} | {name: _score(row, name) for name in row["metrics"]} | _costs(row) for row in rows
    ]

    scores = {row["variant"]: (row["metrics"][metric], row["spread"].get(metric, 0)) for row in rows}
    charts = [
        bars(f"{first['scored_on']} {metric}", scores, first["baseline"] and first["baseline"]["metrics"][metric])
    ]
    runs = [run for run in results["runs"] if run["task"] == task and len(run.get("curve", ())) > 1]
    if runs:
        charts.append(
            curves(f"validation {metric}", [(list(scores).index(run["variant"]), run["curve"]) for run in runs])
        )
    return {"name": task, "about": about, "rows": _rows(cells), "charts": charts}
