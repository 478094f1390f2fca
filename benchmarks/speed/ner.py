"""Raw text to entities, on CoNLL-2003's test sentences, against spaCy's `efficiency` pipeline and BERT."""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

from benchmarks.common import CORES, WORK, records_of, run_side, words_in, write_records
from toolkit.console import table
from toolkit.io.rows import Record
from toolkit.tasks._tagging.metric import span_scores
from toolkit.views.charts import svg

BERT = "dslim/bert-base-NER"
BERT_IN_8_BITS = "BERT, ONNX Runtime, 8 bits"
SPACY_MODEL = WORK / "spacy-conll2003"
SPACY_SECONDS = 240
# Slow work is timed on every tenth sentence.
STRIDE = 10


class Side(NamedTuple):
    script: str
    model: object
    options: tuple[object, ...] = ()

    def run(self, mode: str, records: list[Record], cores: int) -> dict[str, Any]:
        """In the mode `start`, the seconds are the whole process's."""
        file = write_records("sentences.json", [{"text": record["text"]} for record in records])
        started = perf_counter()
        result = run_side(self.script, mode, self.model, file, *self.options, cores=cores)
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
        for name, side in sides.items():
            found[name]["ms"].append(1000 * side.run("single", few, 1)["seconds"] / len(few))
            found[name]["start"].append(side.run("start", gold[:1], 1)["seconds"])
    return {name: {figure: median(values) for figure, values in own.items()} for name, own in found.items()}


def measure_bert(gold: list[Record]) -> dict[str, dict[str, float]]:
    sides = {
        "BERT, torch": Side("bert_ner.py", BERT),
        BERT_IN_8_BITS: Side("bert_ner.py", BERT, (WORK / "bert-ner-int8.onnx",)),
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
    rows: list[list[object]] = [["", "F1", *(own for cores in CORES for own in (f"words/s on {cores}", "× spaCy"))]]
    for name, own in results.items():
        rows.append([name, own.get("f1", "")])
        for figure in (f"words/s on {cores}" for cores in CORES):
            rows[-1] += [round(own[figure]), own[figure] / spacy[figure]]
    print(table(rows), end="\n\n")

    rows = [["one sentence", "ms", "× spaCy", "s, start to first", "× spaCy"]]
    for name in ("spaCy", *models):
        rows.append([name])
        for figure in ("ms", "start"):
            rows[-1] += [f"{results[name][figure]:.3f}", spacy[figure] / results[name][figure]]
    print(table(rows))

    if berts := [name for name in results if name.startswith("BERT")]:
        speeds = {name: own["words/s on 1"] for name, own in results.items()}
        rows = [[model, *(speeds[model] / speeds[bert] for bert in berts)] for model in models]
        print("\n" + table([["1 core", *(f"× {bert}" for bert in berts)], *rows]))


def chart(results: dict[str, dict[str, float]], models: list[str]) -> str:
    def draw(axes: Any) -> None:
        for name, own in results.items():
            if "f1" in own:
                place = (own["words/s on 1"], own["f1"])
                axes.plot(*place, "o", color="C0" if name in models else "grey")
                axes.annotate(f"{name}: {own['f1']:.1f}", place, (7, 0), textcoords="offset points", va="center")
        axes.set(xscale="log", xlabel="words a second on one core, from raw text to records", ylabel="F1")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_formatter("")
        axes.set_title("Named entities on CoNLL-2003")
        axes.margins(x=0.15, y=0.25)
        axes.grid()

    return svg(draw, width=7, height=3.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="model folders trained on conll2003, exported or not")
    parser.add_argument("--bert", action="store_true", help=f"also run {BERT}, on every tenth sentence")
    parser.add_argument("--rounds", type=int, default=3, help="each figure is their median")
    parser.add_argument("--sentences", type=int, help="only the first so many, to try the benchmark out")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw")
    arguments = parser.parse_args()
    if not SPACY_MODEL.exists():
        train = write_records("conll2003-train.json", records_of("ner", "conll2003", "train"))
        run_side("spacy_train.py", train, SPACY_MODEL, SPACY_SECONDS)
    gold = records_of("ner", "conll2003", "test")[: arguments.sentences]

    models = {Path(model).name: Side("toolkit_predict.py", model) for model in arguments.models}
    spacy = Side("spacy_predict.py", SPACY_MODEL)
    results = measure({"spaCy": spacy} | models, gold, arguments.rounds)

    # On several cores, spaCy gets its better of one process and one for each.
    for cores in CORES[1:]:
        forked = spacy._replace(options=(cores,))
        speed = words_in(gold) / median(forked.run("batch", gold, cores)["seconds"] for _ in range(arguments.rounds))
        results["spaCy"][f"words/s on {cores}"] = max(results["spaCy"][f"words/s on {cores}"], speed)

    if arguments.bert:
        results |= measure_bert(gold)
    print_tables(results, list(models))
    if arguments.chart:
        arguments.chart.write_text(chart(results, list(models)), "utf-8")


if __name__ == "__main__":
    main()
