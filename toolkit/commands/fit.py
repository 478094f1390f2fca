from dataclasses import fields

from toolkit.commands.flags import Flags, Parser
from toolkit.commands.options import TASK_HELP
from toolkit.config.groups import (
    BackboneSettings,
    DataOptions,
    RunOptions,
    TeacherOptions,
    TeachingSettings,
    TrainingSettings,
)
from toolkit.config.process import tune_process
from toolkit.registry import TASKS, task_class
from toolkit.training.fit import fit_with
from toolkit.training.job import recipes


def configure(parser: Parser) -> None:
    parser.usage = "%(prog)s --task TASK [--train FILE ...] [--out DIR] [options]"
    parser.epilog = (
        "A task may change the defaults in brackets to suit itself and the size of the data.\n"
        "--trainer.NAME VALUE reaches Lightning's Trainer, as in --trainer.devices 2."
    )
    parser.add_argument("--task", help=f"{TASK_HELP}; several with commas, or all")
    parser.add_argument("--config", help=f"a YAML file, or a recipe: {', '.join(recipes())}")
    parser.add_settings(DataOptions, "data; with none of these, the built-in sample")
    parser.add_settings(TeacherOptions, "raw text and teachers")
    parser.add_settings(RunOptions, "the run")
    parser.add_settings(TeachingSettings, "How a teacher is made, and how much it counts", "teaching")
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
    outcome = fit_with(flags)
    if outcome.summary:
        print(outcome.summary)
    return 128 + outcome.signal if outcome.signal else 0
