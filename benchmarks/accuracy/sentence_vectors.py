"""A backbone's frozen sentence vectors: likeness on the STS benchmark, and Banking77 from 10 examples a class.

python -m benchmarks.accuracy.sentence_vectors en multi
"""

import argparse
import os
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression

import toolkit
from toolkit.console import table

EXAMPLES = 10
DRAWS = 3


def unit_vectors(model: toolkit.Model, texts: pandas.Series) -> np.ndarray:
    vectors = model.embed(texts)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def likeness(model: toolkit.Model, file: Path) -> float:
    pairs = pandas.read_csv(file, header=None)
    cosines = (unit_vectors(model, pairs[0]) * unit_vectors(model, pairs[1])).sum(1)
    return 100 * spearmanr(cosines, pairs[2]).statistic


def few_shot_accuracy(model: toolkit.Model, folder: Path, split: str) -> float:
    """The set has no dev split, so the rest of train stands in for one."""
    train = pandas.read_csv(folder / "train.csv")
    scored = pandas.read_csv(folder / "test.csv") if split == "test" else train
    vectors = unit_vectors(model, scored["text"])
    scores = []
    for draw in range(DRAWS):
        few = train.groupby("category").sample(EXAMPLES, random_state=draw)
        # Vectors of length 1 need little more regularization.
        linear = LogisticRegression(C=100, max_iter=1000).fit(unit_vectors(model, few["text"]), few["category"])
        is_right = scored["category"] == linear.predict(vectors)
        scores.append(100 * (is_right if split == "test" else is_right.drop(few.index)).mean())
    return fmean(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--split", choices=["val", "test"], default="test", help="of Banking77")
    arguments = parser.parse_args()
    data = Path(os.environ["TOOLKIT_DATA"])
    rows: list[list[object]] = [["", "STS dev, Spearman", f"Banking77 {arguments.split}, accuracy"]]
    for name in arguments.models:
        model = toolkit.load(name)
        accuracy = few_shot_accuracy(model, data / "banking77", arguments.split)
        rows.append([name, likeness(model, data / "stsb/dev.csv"), accuracy])
    print(table(rows))


if __name__ == "__main__":
    main()
