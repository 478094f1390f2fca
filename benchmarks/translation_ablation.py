"""Each decoder, attention kind and cell, one change at a time, on Multi30k's dev split."""

import argparse
from typing import Any

from common import WORK, pairs_per_second, records_of

import toolkit
from toolkit.console import table
from toolkit.model.folder import ModelFolder

# Half the default size, so that the table takes minutes. Nothing copies, since the fixed vector can't.
BASE = {
    "task": "translation",
    "data": "multi30k",
    "backbone": {"embedding": 128, "layers": 1, "vocabulary": 4000},
    "decoder": {"hidden": 128, "copy": False},
}
CHANGES = {
    "decoder.attention": ("additive", "local", "hard", "none"),
    "decoder.kind": ("bahdanau",),
    "decoder.cell": ("gru-bahdanau", "lstm", "rnn"),
}


def variants() -> dict[str, dict[str, Any]]:
    changed = {f"--{name} {value}": BASE | {name: value} for name, values in CHANGES.items() for value in values}
    return {"parallel, dot, gru": BASE} | changed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=1)
    epochs = parser.parse_args().epochs
    gold = records_of("translation", "multi30k", "val")
    longest = sorted(gold, key=lambda record: len(record["source"].split()))[-len(gold) // 4 :]
    rows = []
    for number, (name, options) in enumerate(variants().items()):
        out = WORK / f"ablation-{number}"
        training = {"batch_tokens": 1200}
        model = toolkit.fit(**options, epochs=epochs, training=training, skip_test=True, out=out, overwrite=True)
        weights = sum(weight.numel() for weight in model.network.parameters())
        bleu = ModelFolder(out).metrics()["translation"]["bleu"]
        rows.append([name, bleu, model.test(longest)["bleu"], f"{weights:,}", round(pairs_per_second(out))])
    print(table([["", "BLEU", "longest quarter", "weights", "pairs/s"], *rows]))


if __name__ == "__main__":
    main()
