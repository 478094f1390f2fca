from toolkit.commands.flags import Flags, Parser
from toolkit.config.groups import BackboneSettings, RunOptions, TrainingSettings
from toolkit.config.process import tune_process
from toolkit.pretraining.options import RUN_OPTIONS, PretrainingSettings, TextOptions, resolve
from toolkit.training.options import with_config
from toolkit.training.run_folder import open_run


def configure(parser: Parser) -> None:
    parser.example = "toolkit pretrain --text raw.txt --teacher FacebookAI/roberta-base --minutes 30 --out runs/own"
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
    with open_run(with_config(flags), resolve) as (config, folder):
        from toolkit.pretraining import pretrain  # only now, so that a mistaken flag is refused at once

        _, signal = pretrain.run(config, folder)
    return 128 + signal if signal else 0
