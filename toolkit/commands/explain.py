from toolkit.commands.flags import Flags, Parser
from toolkit.commands.options import open_model, prediction_settings
from toolkit.commands.output import write_lines
from toolkit.commands.predict import add_inputs, inputs
from toolkit.console import log


def configure(parser: Parser) -> None:
    add_inputs(parser)
    parser.add_argument("--out", required=True, metavar="FILE.html", help="the page to write")


def run(flags: Flags) -> None:
    model = open_model(flags)
    name = model.head(flags.get("task"))
    predictions = model.stream(inputs(model.tasks[name], flags), name, explain=True, **prediction_settings(flags))
    write_lines([model.drawn(predictions, name).html], flags["out"])
    log.info(f"Wrote {flags['out']}")
