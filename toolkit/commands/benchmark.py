import signal
from pathlib import Path
from typing import Any

from toolkit.benchmarking.report import as_page, as_text, summarize
from toolkit.benchmarking.suite import ResultRow, Suite, environment
from toolkit.commands.fit import add_options
from toolkit.commands.flags import Flags, Parser
from toolkit.console import log, printable
from toolkit.errors import UserError
from toolkit.io.writing import json_bytes, write_atomically
from toolkit.registry import TASKS, task_class
from toolkit.training.options import with_config

_OWN = ("tasks", "suite", "seeds", "vary", "joint", "out")


def configure(parser: Parser) -> None:
    parser.usage = "%(prog)s [--tasks ner,qa] [--suite public] [--minutes M] [--out DIR] [options]"
    parser.add_argument("--tasks", "--task", help="which tasks, with commas (all)")
    parser.add_argument(
        "--suite", choices=("samples", "public"), help="the data of tasks that --config gives none (samples)"
    )
    parser.add_argument("--config", help="a YAML file as for fit, with each task's data under `tasks:`")
    parser.add_argument("--seeds", type=int, metavar="N", help="runs of each, for a mean and a spread (1)")
    parser.add_argument(
        "--vary", action="append", metavar="SETTING=A,B", help="compare on validation data; repeat for a grid"
    )
    parser.add_argument("--joint", action="store_true", help="also train one model on all the tasks")
    parser.add_argument(
        "--out", metavar="DIR", help="where results go; a stopped benchmark goes on there (runs/benchmark)"
    )
    add_options(parser, without=("out", "resume", "overwrite"))
    parser.example = "toolkit benchmark --tasks ner,qa --suite public --minutes 5 --out runs/benchmark"


def _suite(flags: Flags) -> Suite:
    options = with_config({name: value for name, value in flags.items() if name not in _OWN})
    configured = options.pop("task", "").split(",")
    listed = options.get("tasks") or {name: {} for name in configured if name and name != "all"}
    if not isinstance(listed, dict) or not all(isinstance(own, dict) for own in listed.values()):
        raise UserError("tasks must hold each task's settings by name.")
    asked = flags.get("tasks", "all")
    names = list(listed or TASKS) if asked == "all" else [name.strip() for name in asked.split(",")]
    options["tasks"] = {name: dict(listed.get(name, {})) for name in names}
    public = flags.get("suite") == "public"
    for name, own in options["tasks"].items():
        if public and not {"data", "train"} & {*own, *options}:
            own["data"] = task_class(own.get("task", name)).public_set
    pairs = [text.partition("=") for text in flags.get("vary", [])]
    if not all(values for _, _, values in pairs) or flags.get("seeds", 1) < 1:
        raise UserError("Write --vary as backbone.cell=gru,lstm, and give --seeds at least 1.")
    vary = tuple((name.lstrip("-"), values.split(",")) for name, _, values in pairs)
    out = Path(flags.get("out") or options.get("out", "runs/benchmark"))
    options.pop("out", None)
    return Suite(options, out, flags.get("seeds", 1), vary, flags.get("joint", False))


def run(flags: Flags) -> int:
    suite = _suite(flags)
    demonstration = suite.check()
    rows: list[ResultRow] = []
    results: dict[str, Any] = {"demonstration": demonstration, **environment(), "summary": [], "runs": rows}
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for row in suite.rows():
            rows.append(row)
            results["summary"] = summarize(rows)
            write_atomically(suite.out / "results.json", json_bytes(results))
            write_atomically(suite.out / "report.html", as_page(results).encode("utf-8", "backslashreplace"))
    except KeyboardInterrupt:
        log.warning("Stopped. The same command goes on from here.")
        raise
    finally:
        signal.signal(signal.SIGTERM, earlier)
    print(printable(as_text(results)))
    log.info(f"Wrote {suite.out / 'results.json'} and {suite.out / 'report.html'}")
    return 2 if any("error" in row for row in rows) else 0
