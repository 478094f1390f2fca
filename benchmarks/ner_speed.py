"""Raw text to entities, on CoNLL-2003's test sentences, against spaCy's `efficiency` pipeline and BERT."""

import argparse
import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

from common import CORES, WORK, peer_python, records_of, run_side, words_in, write_records
from ner_training import SPACY_MODEL, spacy_python, train_spacy

from toolkit.console import table
from toolkit.data.rows import Record
from toolkit.tasks._tagging.metric import span_scores

BERT = "dslim/bert-base-NER"
BERT_IN_8_BITS = "BERT, ONNX Runtime, 8 bits"
RESULTS = WORK / "ner-speed.json"
# Slow work is timed on every tenth sentence.
STRIDE = 10


class Side(NamedTuple):
    python: str
    script: str
    model: object
    options: tuple[object, ...] = ()

    def run(self, mode: str, records: list[Record], cores: int) -> dict[str, Any]:
        """In the mode `start`, the seconds are the whole process's."""
        file = write_records("sentences.json", [{"text": record["text"]} for record in records])
        started = perf_counter()
        result = run_side(self.python, self.script, mode, self.model, file, *self.options, cores=cores)
        return dict(result, seconds=perf_counter() - started) if mode == "start" else dict(result)


def measure(sides: dict[str, Side], gold: list[Record], rounds: int) -> dict[str, dict[str, float]]:
    """The sides take turns, so that a busy moment hits all alike."""
    found: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in sides}
    few = gold[::STRIDE]
    for _ in range(rounds):
        for cores in CORES:
            for name, side in sides.items():
                batch = side.run("batch", gold, cores)
                found[name]["f1"].append(span_scores(batch["predicted"], gold)["f1"])
                found[name][f"words/s on {cores}"].append(words_in(gold) / batch["seconds"])
                found[name][f"ms on {cores}"].append(1000 * side.run("single", few, cores)["seconds"] / len(few))
        for name, side in sides.items():
            found[name]["start"].append(side.run("start", gold[:1], 1)["seconds"])
    return {name: {figure: median(values) for figure, values in own.items()} for name, own in found.items()}


def measure_bert(gold: list[Record]) -> dict[str, dict[str, float]]:
    python = peer_python("transformers", "transformers", share_torch=True)
    sides = {
        "BERT, torch": Side(python, "bert_ner.py", BERT),
        BERT_IN_8_BITS: Side(python, "bert_ner.py", BERT, (WORK / "bert-ner-int8.onnx",)),
    }
    few = gold[::STRIDE]
    found: dict[str, dict[str, float]] = {name: {} for name in sides}
    for name, side in sides.items():
        for cores in CORES:
            found[name][f"words/s on {cores}"] = words_in(few) / side.run("batch", few, cores)["seconds"]
    found[BERT_IN_8_BITS]["f1"] = bert_score(sides[BERT_IN_8_BITS], gold)
    return found


def bert_score(side: Side, gold: list[Record]) -> float:
    """On all sentences, which takes minutes, so the predictions are kept."""
    file = WORK / f"bert-ner-{len(gold)}.json"
    if not file.exists():
        write_records(file.name, side.run("batch", gold, max(CORES))["predicted"])
    return span_scores(json.loads(file.read_text("utf-8")), gold)["f1"]


def print_tables(results: dict[str, dict[str, float]], models: list[str]) -> None:
    spacy = results["spaCy"]
    rows: list[list[object]] = [["", "F1", "words/s, 1 core", "× spaCy", "words/s, 2 cores", "× spaCy"]]
    for name, own in results.items():
        rows.append([name, own.get("f1", "")])
        for figure in (f"words/s on {cores}" for cores in CORES):
            rows[-1] += [round(own[figure]), own[figure] / spacy[figure]]
    print(table(rows), end="\n\n")

    rows = [["one sentence", "ms, 1 core", "× spaCy", "ms, 2 cores", "× spaCy", "s, start to first", "× spaCy"]]
    for name in ("spaCy", *models):
        rows.append([name])
        for figure in (*(f"ms on {cores}" for cores in CORES), "start"):
            rows[-1] += [f"{results[name][figure]:.3f}", spacy[figure] / results[name][figure]]
    print(table(rows))

    if berts := [name for name in results if name.startswith("BERT")]:
        speeds = {name: own["words/s on 1"] for name, own in results.items()}
        rows = [[model, *(speeds[model] / speeds[bert] for bert in berts)] for model in models]
        print("\n" + table([["1 core", *(f"× {bert}" for bert in berts)], *rows]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="model folders trained on conll2003, exported or not")
    parser.add_argument("--bert", action="store_true", help=f"also run {BERT}, on every tenth sentence")
    parser.add_argument("--rounds", type=int, default=3, help="each figure is their median")
    parser.add_argument("--sentences", type=int, help="only the first so many, to try the benchmark out")
    arguments = parser.parse_args()
    if not SPACY_MODEL.exists():
        train_spacy()
    gold = records_of("ner", "conll2003", "test")[: arguments.sentences]

    models = {Path(model).name: Side(sys.executable, "toolkit_predict.py", model) for model in arguments.models}
    spacy = Side(spacy_python(), "spacy_predict.py", SPACY_MODEL)
    results = measure({"spaCy": spacy} | models, gold, arguments.rounds)

    # On two cores, spaCy gets its better of one process and two.
    forked = spacy._replace(options=(2,))
    in_two = words_in(gold) / median(forked.run("batch", gold, 2)["seconds"] for _ in range(arguments.rounds))
    in_one = results["spaCy"]["words/s on 2"]
    print(f"spaCy on 2 cores: {in_one:.0f} words/s in one process, and {in_two:.0f} with n_process=2\n")
    results["spaCy"]["words/s on 2"] = max(in_one, in_two)

    if arguments.bert:
        results |= measure_bert(gold)
    print_tables(results, list(models))
    RESULTS.write_text(json.dumps(results, indent=2), "utf-8")


if __name__ == "__main__":
    main()
