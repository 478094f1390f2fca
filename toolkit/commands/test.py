import json
import sys

from toolkit.commands.flags import Flags, Parser
from toolkit.commands.options import add_head, add_model, open_model, prediction_settings, read_options
from toolkit.commands.output import json_line, write_lines
from toolkit.config.groups import DataOptions, ReadOptions
from toolkit.console import log, table
from toolkit.data.reading import read_records
from toolkit.data.sources import find_sources, uses_sample
from toolkit.errors import UserError
from toolkit.model.evaluation import evaluate


def configure(parser: Parser) -> None:
    add_model(parser)
    parser.add_settings(DataOptions, "data; with neither, the built-in sample", only=("test", "data"))
    parser.add_argument("--split", choices=("train", "val", "test"), help="which split of --data to score (test)")
    parser.add_argument("--json", action="store_true", help="print {task: {metric: value}}")
    parser.add_argument("--errors", metavar="FILE", help="write the wrong predictions beside their gold, worst first")
    parser.add_settings(ReadOptions, "reading")
    add_head(parser)


def run(flags: Flags) -> None:
    model = open_model(flags)
    asked = DataOptions(test=flags.get("test", []), data=flags.get("data"), **read_options(flags))
    every_head = uses_sample(asked) and "task" not in flags and model.tasks
    split, results = "test" if asked.test else flags.get("split", "test"), {}
    if uses_sample(asked):
        log.warning("Scoring on the built-in sample, as a demonstration. Give your own data with --test FILE.")
    for name in list(model.tasks) if every_head else [model.head(flags.get("task"))]:
        task = model.tasks[name]
        sources, options = find_sources(asked, task.sample())
        if split not in sources:
            raise UserError(
                f"{asked.data} has no {split} split, only: {', '.join(sources)}. Choose one with --split, or give "
                "--test the records that `fit` held out, in the model's held-out/ folder."
            )
        gold = [record for record, _ in read_records(task, sources[split], options)]
        results[name] = evaluate(model, name, gold, **prediction_settings(flags))
    if flags.get("json"):
        print(json.dumps({name: result.scores for name, result in results.items()}, indent=2, ensure_ascii=False))
    else:
        print("\n\n".join(result.table(f"{name}, {split}") for name, result in results.items()))
    if "errors" in flags:
        write_lines((json_line(entry) for result in results.values() for entry in result.mistakes()), flags["errors"])
        for result in results.values():
            if confusions := result.task.diagnostics.confusions(result.predicted, result.gold):
                print("\n" + table(confusions), file=sys.stderr if flags.get("json") else sys.stdout)
