"""How well span scores say how often a span is right, before and after calibration."""

import argparse
from collections import defaultdict
from statistics import fmean

import numpy as np

import toolkit
from benchmarks.common import LABELLED, few_and_rest, fit_on, records_of
from toolkit.console import table
from toolkit.data.scoring import span_set
from toolkit.decoding.calibration import calibration_error
from toolkit.io.rows import Record
from toolkit.model.model import Model


def measured(model: Model, gold: list[Record]) -> tuple[float, float]:
    """The expected calibration error, and the precision of the spans that score at least 0.9."""
    scores = []
    correct = []
    for predicted, wanted in zip(model.predict(gold), map(span_set, gold), strict=True):
        scores += [span["score"] for span in predicted["spans"]]
        correct += [(span["start"], span["end"], span["label"]) in wanted for span in predicted["spans"]]
    sure = np.array(correct)[np.array(scores) >= 0.9]
    return calibration_error(scores, correct), 100 * sure.mean() if len(sure) else float("nan")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a public set")
    parser.add_argument("--model", help=f"a model trained on it; without, one is trained on {LABELLED} sentences")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--split", choices=["val", "test"], default="test")
    arguments = parser.parse_args()
    gold = records_of("ner", arguments.data, arguments.split)
    results = defaultdict(list)
    for seed in arguments.seeds[: 1 if arguments.model else None]:
        if arguments.model:
            model = toolkit.load(arguments.model)
        else:
            model = fit_on(few_and_rest(arguments.data, seed)[0], seed=seed)
        task = model.tasks["ner"]
        results["as `fit` leaves it"].append(measured(model, gold))
        if not arguments.model:
            task.calibrate(records_of("ner", arguments.data, "val"), model.predictor("ner"))
            results["calibrated on the whole dev split"].append(measured(model, gold))
        task.state.calibration = []
        results["not calibrated"].append(measured(model, gold))

    rows = []
    for name, runs in results.items():
        errors, precisions = zip(*runs, strict=True)
        rows.append([name, f"{fmean(errors):.3f}", " ".join(f"{error:.3f}" for error in errors), fmean(precisions)])
    print(table([[arguments.split, "calibration error", "of each run", "precision from 0.9 up"], *rows]))


if __name__ == "__main__":
    main()
