from collections.abc import Collection
from dataclasses import fields

from toolkit.commands.flags import Flags, Parser
from toolkit.commands.options import TASK_HELP
from toolkit.config.groups import (
    BackboneSettings,
    DataOptions,
    DistillationSettings,
    RunOptions,
    TeacherOptions,
    TrainingSettings,
)
from toolkit.config.process import tune_process
from toolkit.registry import TASKS, task_class
from toolkit.training.options import resolve, with_config
from toolkit.training.run_folder import open_run


def configure(parser: Parser) -> None:
    parser.usage = "%(prog)s --task TASK [--train FILE ...] [--out DIR] [options]"
    parser.example = (
        "toolkit fit --task ner --train train.conll --out runs/mine\n"
        'toolkit predict runs/mine "Ana Lund left Oslo on Monday."'
    )
    parser.epilog = (
        "A task may change the defaults in brackets to suit itself and the size of the data.\n"
        "--trainer.NAME VALUE reaches Lightning's Trainer, as in --trainer.devices 2."
    )
    parser.add_argument("--task", help=f"{TASK_HELP}; several with commas, or all")
    parser.add_argument("--config", help="a YAML file, or a recipe such as ner-conll2003")
    add_options(parser)


def add_options(parser: Parser, without: Collection[str] = ()) -> None:
    parser.add_settings(DataOptions, "data; with none of these, the built-in sample")
    parser.add_settings(TeacherOptions, "raw text and teachers")
    parser.add_settings(RunOptions, "the run", only={entry.name for entry in fields(RunOptions)}.difference(without))
    parser.add_settings(DistillationSettings, "How a teacher is made, and how much it counts", "teaching")
    add_groups(parser)


def add_groups(parser: Parser) -> None:
    parser.open_groups = True
    groups: dict[str, type] = {"backbone": BackboneSettings, "training": TrainingSettings}
    for task in TASKS:
        for name, kind in task_class(task).groups().items():
            if not issubclass(groups.get(name, object), kind):  # where one task extends a group, all of it is listed
                groups[name] = kind
    for name, kind in groups.items():
        stored = [entry.name for entry in fields(kind) if not entry.metadata.get("prediction_only")]
        parser.add_settings(kind, (kind.__doc__ or name).splitlines()[0].rstrip("."), name, only=stored)


def run(flags: Flags) -> int:
    tune_process()
    with open_run(with_config(flags), resolve) as (config, folder):
        # Only now, so that a mistaken flag is refused at once, and a run killed while torch loads can be resumed.
        from toolkit.training import fit

        outcome = fit.run(config, folder)
    if outcome.summary:
        print(outcome.summary)
    return 128 + outcome.signal if outcome.signal else 0
