"""A model on torch, on the native engine and exported, on the test split of the public set that it was trained on."""

import argparse
from pathlib import Path
from typing import Any

import toolkit
from benchmarks.common import records_of, run_of
from toolkit.console import table
from toolkit.model.folder import ModelFolder


def unscored(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: unscored(own) for key, own in value.items() if key != "score"}
    return [unscored(own) for own in value] if isinstance(value, list) else value


def megabytes(folder: Path) -> float:
    stored = ModelFolder(folder)
    return sum(stored.file(name).stat().st_size for name in stored.config["files"]) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="a model with one head, and then any exports of it")
    parser.add_argument("--records", type=int, help="only the first so many, to try the benchmark out")
    arguments = parser.parse_args()
    ((name, facts),) = run_of(arguments.models[0])["heads"].items()
    gold = records_of(name, facts["data"], "test")[: arguments.records]
    task = ModelFolder(arguments.models[0]).tasks()[name]

    folders = [arguments.models[0], *arguments.models]
    models = [toolkit.load(folders[0], runtime="torch"), *map(toolkit.load, arguments.models)]
    found = [model.predict(gold) for model in models]
    scores = [task.score(predicted, gold)[task.main_metric] for predicted in found]
    rows: list[list[object]] = [[facts["data"], task.main_metric, "change", "% of records the same", "MB"]]
    for folder, predicted, score in zip(folders, found, scores, strict=True):
        same = sum(unscored(ours) == unscored(theirs) for ours, theirs in zip(predicted, found[0], strict=True))
        rows.append([folder.name, score, score - scores[0], 100 * same / len(gold), megabytes(folder)])
    rows[1][0] = "on torch"
    print(table(rows))


if __name__ == "__main__":
    main()
