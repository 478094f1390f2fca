"""A model against its exports in fp32 and in 8 bits, on the test split of the public set that it was trained on."""

import argparse
from pathlib import Path
from typing import Any

from common import WORK, records_of, run_of

import toolkit
from toolkit.console import table
from toolkit.export.export import export
from toolkit.model.folder import ModelFolder


def unscored(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: unscored(own) for key, own in value.items() if key != "score"}
    return [unscored(own) for own in value] if isinstance(value, list) else value


def megabytes(folder: Path) -> float:
    stored = ModelFolder(folder)
    return sum(stored.file(name).stat().st_size for name in stored.config["files"]) / 1e6


def compare(source: Path) -> list[object]:
    ((name, facts),) = run_of(source)["heads"].items()
    folders = [source, WORK / f"{source.name}-onnx", WORK / f"{source.name}-int8"]
    for out, int8 in zip(folders[1:], (False, True), strict=True):
        export(source, out, int8, overwrite=True)
    gold, task = records_of(name, facts["data"], "test"), toolkit.load(source).tasks[name]
    found = [toolkit.load(folder).predict(gold) for folder in folders]
    same = sum(unscored(ours) == unscored(theirs) for ours, theirs in zip(*found[:2], strict=True))
    scores = [task.score(predicted, gold)[task.main_metric] for predicted in found]
    full, small = map(megabytes, folders[1:])
    return [f"{facts['data']}, {task.main_metric}", 100 * same / len(gold), *scores, full, small, 100 * small / full]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    rows = [compare(model) for model in parser.parse_args().models]
    print(table([["", "% same in fp32", "torch", "fp32", "int8", "MB in fp32", "MB in int8", "%"], *rows]))


if __name__ == "__main__":
    main()
