"""Training and beam-5 search on Multi30k, against JoeyNMT's recurrent model of the same widths and pieces."""

import argparse
import sys

from common import WORK, pairs_per_second, peer_python, records_of, run_of, run_side, run_toolkit, write_records

import toolkit
from toolkit.console import table
from toolkit.model.folder import ModelFolder

# JoeyNMT pins a protobuf that nothing else works with, so its imports are installed by name.
JOEY = """--no-deps joeynmt==2.3.0 importlib_metadata==8.5.0 zipp sentencepiece subword-nmt matplotlib contourpy cycler
fonttools kiwisolver pyparsing plotly narwhals"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="a model trained on multi30k at the default size, and its exports")
    parser.add_argument("--minutes", type=float, default=1, help="how long JoeyNMT trains before it searches")
    arguments = parser.parse_args()
    model, stored = toolkit.load(arguments.models[0]), ModelFolder(arguments.models[0])
    encode, task = model.tokenizer.encode, model.tasks["translation"]
    gold = records_of("translation", "multi30k", "test")
    job = {
        "train": [[encode(r["source"]), encode(r["target"])] for r in records_of("translation", "multi30k", "train")],
        "test": [encode(record["source"]) for record in gold],
        "lengths": [len(encode(record["target"])) for record in gold],
        "pieces": model.tokenizer.size,
        "backbone": stored.config["backbone"],
        "decoder": stored.config["heads"]["translation"]["settings"]["decoder"],
        "batch_tokens": run_of(stored.path)["heads"]["translation"]["batch_tokens"],
        "seconds": 60 * arguments.minutes,
        "tuned": False,
    }
    python = peer_python("joeynmt", *JOEY.split(), share_torch=True)
    joey = run_side(python, "joeynmt_side.py", write_records("multi30k-pieces.json", [job]))
    faster = write_records("multi30k-pieces.json", [job | {"tuned": True, "seconds": 30, "test": []}])
    tuned = run_side(python, "joeynmt_side.py", faster)
    joey["predicted"] = [{"target": model.tokenizer.decode(pieces)} for pieces in joey["pieces"]]

    out = WORK / "toolkit-multi30k"
    flags = ("--trainer.max_steps", 80, "--search.beam", 1, "--skip-test", "--overwrite")
    run_toolkit("fit", "--task", "translation", "--data", "multi30k", "--out", out, *flags)
    trained = {"JoeyNMT": joey["pairs_per_second"], "JoeyNMT, tuned": tuned["pairs_per_second"]}
    trained["toolkit"] = pairs_per_second(out)
    rows = [[name, round(speed), speed / trained["JoeyNMT"]] for name, speed in trained.items()]
    print(table([["training", "pairs/s", "× JoeyNMT"], *rows]), end="\n\n")

    file = write_records("multi30k-test.json", [{"source": record["source"]} for record in gold])
    searched = {"JoeyNMT": joey}
    searched |= {name: run_side(sys.executable, "toolkit_predict.py", "batch", name, file) for name in arguments.models}
    rows = [
        [
            name,
            task.score(side["predicted"], gold)["bleu"],
            sum(len(encode(record["target"])) for record in side["predicted"]) / len(gold),
            len(gold) / side["seconds"],
            joey["seconds"] / side["seconds"],
        ]
        for name, side in searched.items()
    ]
    print(table([["beam 5", "BLEU", "pieces a sentence", "sentences/s", "× JoeyNMT"], *rows]))


if __name__ == "__main__":
    main()
