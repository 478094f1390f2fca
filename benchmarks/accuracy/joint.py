"""One model for all tasks against separate ones. Each head gets the steps and batch size that it had alone."""

import argparse
from statistics import fmean

import toolkit
from benchmarks.common import ENGLISH_VECTORS, WORK, run_of, splits_of
from toolkit.console import table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="the folder of each task's short run on its public set")
    parser.add_argument("--split", choices=["val", "test"], default="test")
    arguments = parser.parse_args()
    separate = {}
    heads = {}
    for folder in arguments.models:
        run = run_of(folder)
        ((name, facts),) = run["heads"].items()
        separate[name] = toolkit.load(folder)
        heads[name] = {"data": facts["data"], "weight": run["steps"], "batch_tokens": facts["batch_tokens"]}
    joint = toolkit.fit(
        tasks=heads,
        embeddings=ENGLISH_VECTORS,
        training={"size_power": 0, "patience": 0},
        trainer={"max_steps": sum(head["weight"] for head in heads.values())},
        skip_test=True,
        resume=True,
        out=WORK / "joint",
    )
    rows = []
    for name, alone in separate.items():
        gold = splits_of(name, heads[name]["data"])[arguments.split]
        metric = alone.tasks[name].main_metric
        scores = [model.test(gold, name)[metric] for model in (alone, joint)]
        rows.append([f"{name}, {metric}", heads[name]["weight"], *scores, 100 * scores[1] / scores[0]])
    mean = ["mean", "", "", "", fmean(row[-1] for row in rows)]
    apart = sum(model.network.parameter_count for model in separate.values())
    weights = ["parameters", "", f"{apart:,}", f"{joint.network.parameter_count:,}", ""]
    print(table([["", "steps", "separate", "joint", "% kept"], *rows, mean, weights]))


if __name__ == "__main__":
    main()
