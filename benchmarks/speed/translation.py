"""Sentences a second on one core, on multi30k's test split, against CTranslate2 in 8 bits."""

import argparse
from pathlib import Path
from statistics import median

from benchmarks.common import WORK, records_of, run_side, write_records
from toolkit.console import table
from toolkit.tasks._generation.pairs import references
from toolkit.tasks.translation.metric import translation_scores

#: `tiny` has random weights, in about the shape of Bergamot's tiny student.
PEERS = ["tiny", "google-t5/t5-small"]
BEAMS = (5, 1)
ROUNDS = 3
# The slow peer is timed and scored on every fifth sentence.
STRIDE = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="translators from English to German")
    models = parser.parse_args().models
    gold = records_of("translation", "multi30k", "test")
    if PEERS:
        train = write_records("multi30k-train.json", records_of("translation", "multi30k", "train"))
        for peer in PEERS:
            run_side("ctranslate2_convert.py", peer, WORK / f"ctranslate2-{Path(peer).name}", train)
    sides = {
        f"CTranslate2, {peer}": ("ctranslate2_predict.py", WORK / f"ctranslate2-{Path(peer).name}") for peer in PEERS
    }
    sides |= {Path(model).name: ("toolkit_predict.py", Path(model)) for model in models}

    rows: dict[str, list[object]] = {name: [name] for name in sides}
    for beam in BEAMS:
        speeds: dict[str, list[float]] = {name: [] for name in sides}
        bleu = {}
        for _ in range(ROUNDS):
            for name, (script, model) in sides.items():
                stride = STRIDE if "t5" in name else 1
                file = write_records("sources.json", [{"source": record["source"]} for record in gold[::stride]])
                run = run_side(script, "batch", model, file, beam, cores=1)
                speeds[name].append(len(run["predicted"]) / run["seconds"])
                outputs = [record["target"] for record in run["predicted"]][:: STRIDE // stride]
                bleu[name] = translation_scores(outputs, list(map(references, gold[::STRIDE])))["bleu"]
        first = median(next(iter(speeds.values())))
        for name, own in speeds.items():
            rows[name] += [bleu[name], round(median(own)), median(own) / first]
    columns = (f"{own}, beam {beam}" for beam in BEAMS for own in ("BLEU", "sentences/s", "× the first"))
    print(table([["", *columns], *rows.values()]))


if __name__ == "__main__":
    main()
