from toolkit.commands.flags import Flags, Parser
from toolkit.commands.options import prediction_settings, write_lines
from toolkit.commands.predict import add_inputs, inputs, named_model
from toolkit.console import log


def configure(parser: Parser) -> None:
    parser.example = 'toolkit explain runs/mine "Ana left Oslo" --out page.html'
    add_inputs(parser)
    parser.add_argument("--out", required=True, metavar="FILE.html", help="the page to write")


def run(flags: Flags) -> None:
    model = named_model(flags)
    name = model.head(flags.get("task"))
    settings = prediction_settings(flags)
    records = inputs(model.configured(name, settings), flags, "--out")
    predictions = model.stream(records, name, explain=True, **settings)
    write_lines([model.drawn(predictions, name).html], flags["out"])
    log.info(f"Wrote {flags['out']}")
