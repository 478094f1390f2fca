import json
from dataclasses import asdict

from toolkit.commands.fit import add_groups
from toolkit.commands.flags import Flags, Parser
from toolkit.commands.options import TASK_HELP
from toolkit.config.groups import DataOptions, RunOptions
from toolkit.console import log, printable
from toolkit.reports.check import check_data, report_text
from toolkit.training.options import resolve, with_config


def configure(parser: Parser) -> None:
    parser.example = "toolkit check --task ner --train train.conll"
    parser.usage = "%(prog)s --task TASK [--train FILE ...] [--json] [options]"
    parser.add_argument("--task", help=TASK_HELP)
    parser.add_argument("--config", help="a YAML file or a recipe, as for fit")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_settings(DataOptions, "data; with none of these, the built-in sample")
    parser.add_settings(RunOptions, "the run", only=("seed",))
    add_groups(parser)


def run(flags: Flags) -> int:
    config = resolve(with_config({name: value for name, value in flags.items() if name != "json"}))
    reports = {
        name: check_data(head.kind(), head.data, head.settings, config.backbone, config.run)
        for name, head in config.heads.items()
    }
    if flags.get("json"):
        print(json.dumps(reports, indent=2, ensure_ascii=False, default=asdict))
    else:
        print(printable("\n\n".join(report_text(name, report) for name, report in reports.items())))
    errors = [one for report in reports.values() for one in report["findings"] if one.severity == "error"]
    if errors:
        log.error(f"{errors[0].place}: {errors[0].problem} `fit` would stop here, unless given --skip-bad.")
    return 2 if errors else 0
