from toolkit.commands.flags import Flags, Parser
from toolkit.config.groups import BackboneSettings, RunOptions, TrainingSettings
from toolkit.config.process import tune_process
from toolkit.training.pretraining.job import RUN_OPTIONS, PretrainingSettings, TextOptions
from toolkit.training.pretraining.pretrain import pretrain_with


def configure(parser: Parser) -> None:
    parser.usage = "%(prog)s --text FILE ... [--teacher HUB_ID] --out DIR [options]"
    parser.epilog = (
        "The size of the text may change the defaults in brackets.\n"
        "--trainer.NAME VALUE reaches Lightning's Trainer, as in --trainer.devices 2."
    )
    parser.open_groups = True
    parser.add_argument("--config", help="a YAML file, or the recipe pretrain-en")
    parser.add_settings(TextOptions, "the text, and who teaches it")
    parser.add_settings(RunOptions, "the run", only=RUN_OPTIONS)
    parser.add_settings(PretrainingSettings, "what the backbone is trained to do", "pretraining")
    parser.add_settings(BackboneSettings, "the backbone", "backbone")
    parser.add_settings(TrainingSettings, "the optimizer, its schedule and validation", "training")


def run(flags: Flags) -> int:
    tune_process()
    outcome = pretrain_with(flags)
    return 128 + outcome.signal if outcome.signal else 0
