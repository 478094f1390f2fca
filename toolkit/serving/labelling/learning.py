"""One round of learning: train, score, and choose the next texts. In its own process, so the page never waits."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from toolkit.errors import UserError
from toolkit.io.rows import Record
from toolkit.model.loading import load
from toolkit.reports.exploring import lacking_labels
from toolkit.reports.suggest import suggest
from toolkit.views.charts import svg

# Far more than anyone labels while the next round runs.
_CHOSEN = 100
_RESCORED_ROUNDS = 8
_RUN = "import sys; from toolkit.serving.labelling.learning import main; main(sys.argv[1])"

#: For each of the last rounds, its number of labelled texts and its predictions for the drawn texts.
Past = list[tuple[int, dict[str, Record]]]


class Round(NamedTuple):
    """With no records in `train`, the model of `init` is used as it is. `pool` and `drawn` have texts by their keys."""

    task: str
    init: str | None
    labels: dict[str, str]
    train: list[Record]
    scoring: dict[str, Record]
    pool: dict[str, str]
    drawn: dict[str, str]
    past: Past
    curve: list[list[float]]


class Learned(NamedTuple):
    """`order` has the keys of the texts to show next, and `guesses` a prediction for each of those and of the drawn."""

    order: list[str]
    guesses: dict[str, Record]
    past: Past
    curve: list[list[float]]
    chart: str
    problem: str = ""


class Learner:
    def __init__(self, asked: Round) -> None:
        self._folder = TemporaryDirectory(prefix="toolkit-label-", ignore_cleanup_errors=True)
        self._path = Path(self._folder.name)
        (self._path / "round.json").write_text(json.dumps(asked, default=str), "utf-8")
        with (self._path / "log.txt").open("wb") as log:
            self._process = subprocess.Popen([sys.executable, "-c", _RUN, str(self._path)], stdout=log, stderr=log)

    def result(self, waits: bool = False) -> Learned | None:
        """None while it is at work."""
        if (self._process.wait() if waits else self._process.poll()) is None:
            return None
        with self._folder:
            if not self._process.returncode:
                return Learned(*json.loads((self._path / "learned.json").read_bytes()))
            said = (self._path / "log.txt").read_text("utf-8", "replace").strip().rpartition("\n")[2]
            return Learned([], {}, [], [], "", said or "The training was stopped.")

    def stop(self) -> None:
        self._process.kill()
        self.result(waits=True)


def learn(asked: Round, folder: Path) -> Learned:
    if asked.train:
        from toolkit.training.fit import fit

        file = folder / "train.jsonl"
        file.write_text("".join(json.dumps(record) + "\n" for record in asked.train), "utf-8")
        model = fit(asked.task, train=file, init=asked.init, out=folder / "model")
    else:
        model = load(str(asked.init))
    name = model.head(asked.task)
    task = model.tasks[name]

    inputs = ({"text": text, "key": key} for key, text in asked.pool.items())
    lacking = lacking_labels(task, asked.labels, asked.train)
    chosen = {
        one.record["key"]: one.prediction
        for one in suggest(task, model.predictor(name), inputs, _CHOSEN, lacking=lacking)
    }
    drawn = dict(zip(asked.drawn, model.predict(list(asked.drawn.values()), name), strict=True))
    if not asked.train:
        return Learned(list(chosen), chosen | drawn, asked.past, asked.curve, _chart(asked.curve, task.main_metric))

    # The earlier models are scored again on today's texts, so that the points differ by the model alone.
    labelled = len(asked.train) + len(asked.scoring)
    past = [*asked.past, (labelled, drawn)]
    scores = {number: score for number, score in asked.curve if number < labelled}
    for number, predicted in past:
        if keys := sorted(predicted.keys() & asked.scoring.keys()):
            found = task.score([predicted[key] for key in keys], [asked.scoring[key] for key in keys])
            scores[number] = round(found[task.main_metric], 1)
    curve = [list(point) for point in sorted(scores.items())]
    return Learned(list(chosen), chosen | drawn, past[-_RESCORED_ROUNDS:], curve, _chart(curve, task.main_metric))


def _chart(curve: list[list[float]], metric: str) -> str:
    def draw(axes: Any) -> None:
        axes.plot(*zip(*curve, strict=True), marker="o", clip_on=False)
        axes.set(xlabel="labelled texts", ylabel=metric, ylim=(0, 100), xlim=(0, 1.1 * curve[-1][0]))
        axes.grid(axis="y")

    return svg(draw, width=4.2, height=2.2) if curve else ""


def main(path: str) -> None:
    folder = Path(path)
    if hasattr(os, "nice"):
        os.nice(10)
    try:
        learned = learn(Round(*json.loads((folder / "round.json").read_bytes())), folder)
    except UserError as error:
        learned = Learned([], {}, [], [], "", str(error))
    (folder / "learned.json").write_text(json.dumps(learned), "utf-8")
