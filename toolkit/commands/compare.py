import json
from dataclasses import asdict
from pathlib import Path

from toolkit.commands.flags import Flags, Parser
from toolkit.commands.options import (
    add_head,
    add_loading,
    files_in_use,
    json_line,
    open_model,
    prediction_settings,
    read_options,
    write_lines,
)
from toolkit.commands.test import add_data, data_name, read_gold
from toolkit.config.groups import ReadOptions
from toolkit.config.settings import flag
from toolkit.console import log
from toolkit.errors import UserError
from toolkit.model.folder import model_path
from toolkit.model.model import Model
from toolkit.registry import TASKS, head_name, task_class, task_name
from toolkit.reports.compare import System, compare, timed_system
from toolkit.reports.compare_report import as_page, as_text
from toolkit.reports.prediction_files import read_predictions
from toolkit.task import Task


def configure(parser: Parser) -> None:
    parser.example = "toolkit compare runs/old runs/new --test test.conll"
    parser.usage = "%(prog)s A B --test FILE ... [options]"
    parser.add_argument("a", metavar="A", help="a model folder, or a file of predictions")
    parser.add_argument("b", metavar="B", help="the same; differences are B minus A")
    add_data(parser, "data")
    parser.add_argument("--json", action="store_true", help="print {task: {metric: {a, b, difference, interval}}}")
    parser.add_argument("--out", metavar="FILE.html", help="write a report")
    parser.add_argument("--errors", metavar="FILE", help="write the inputs on which one errs less than the other")
    add_loading(parser)
    add_head(parser)


def run(flags: Flags) -> None:
    if "test" not in flags and "data" not in flags:
        raise UserError("Name the labelled data to compare on, with --test FILE or --data DIR.")
    paths = [flags["a"], flags["b"]]
    if absent := [path for path in paths if not model_path(path).exists()]:
        raise UserError(f"{absent[0]}: there is no such model folder or file. Check its name and the working folder.")
    models = {path: open_model(flags, path) for path in paths if model_path(path).is_dir()}
    heads = {path: model.head(flags.get("task") or _only_shared(models)) for path, model in models.items()}
    name, task = _common_task(models, heads, flags)
    settings = prediction_settings(flags)
    if settings and not models:
        raise UserError(
            f"{flag(next(iter(settings)))} changes what a model predicts, and both are files. Leave it out."
        )
    gold = read_gold(task, flags, [*map(Path, set(paths) - models.keys()), *files_in_use(flags, models)])
    options = ReadOptions(**read_options(flags))
    # The files first, since a mistake in one shouldn't wait for a model.
    systems = {
        path: System(path, read_predictions(task, Path(path), gold, options)) for path in paths if path not in models
    }
    systems |= {path: timed_system(path, model, heads[path], gold, settings) for path, model in models.items()}
    result = compare(task, systems[flags["a"]], systems[flags["b"]], gold)

    found = result.disagreements() if not flags.get("json") or {"out", "errors"} & flags.keys() else []
    if flags.get("json"):
        print(json.dumps({name: result.changes}, indent=2, ensure_ascii=False, default=asdict))
    else:
        print(as_text(name, result, found))
    if "errors" in flags:
        write_lines((json_line(vars(one)) for one in found), flags["errors"])
    if "out" in flags:
        write_lines([as_page(name, result, found, data_name(flags))], flags["out"])
        log.info(f"Wrote {flags['out']}")


def _only_shared(models: dict[str, Model]) -> str | None:
    """The one head that both models have, as when a joint model meets one of a single task."""
    shared = set.intersection(*(set(model.tasks) for model in models.values()))
    return shared.pop() if len(shared) == 1 else None


def _common_task(models: dict[str, Model], heads: dict[str, str], flags: Flags) -> tuple[str, Task]:
    if not models:
        if "task" not in flags:
            raise UserError(f"Two files of predictions don't say their task. Give --task: {', '.join(TASKS)}.")
        return head_name(flags["task"]), task_class(flags["task"])()
    tasks = {path: model.tasks[heads[path]] for path, model in models.items()}
    if len({type(task) for task in tasks.values()}) > 1:
        kinds = " and ".join(f"{path} does {task_name(type(task))}" for path, task in tasks.items())
        raise UserError(f"{kinds}. Compare two models of one task.")
    first = next(iter(models))
    return heads[first], tasks[first]
