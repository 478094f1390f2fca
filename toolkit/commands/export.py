from toolkit.commands.flags import Flags, Parser
from toolkit.console import log


def configure(parser: Parser) -> None:
    parser.example = "toolkit export runs/mine --int8 --out shipped"
    parser.add_argument("model", metavar="MODEL", help="a model folder, or hf:USER/MODEL")
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder to write")
    parser.add_argument(
        "--int8", action="store_true", help="use 8-bit weights and the native engine, which is much faster"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the model in --out")
    parser.add_argument("--trust-code", action="store_true", help="import the module of a task that isn't built in")


def run(flags: Flags) -> None:
    from toolkit.export.export import export

    export(**flags)
    log.info(f"Exported to {flags['out']}, and checked against the torch model.")
