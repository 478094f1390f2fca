"""Which text is shown next, with what guess, and when the model learns again."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from toolkit.config import limits
from toolkit.console import shell_word
from toolkit.errors import BadRecord, Skipped, UserError
from toolkit.io.rows import Record, Report, Row
from toolkit.serving.guards import Refused
from toolkit.serving.labelling.decisions import Decisions
from toolkit.serving.labelling.learning import Learner, Past, Round
from toolkit.task import Task
from toolkit.text.words import Splitter, split_words

# One text in so many is kept for scoring. Its key decides, which is a hash, and those are shown in the keys' order.
_SCORING_EVERY = 5
ROUND_LABELS = 25
_RANKED_TEXTS = 20_000
_GUESSED_DRAWN = 50
_LONGEST_LABEL = 80


def is_for_scoring(key: str) -> bool:
    return int(key[-8:], 16) % _SCORING_EVERY == 0


class Desk:
    """`inputs` and the `given` guesses are by their keys. `labels` has each label's description."""

    def __init__(
        self,
        name: str,
        task: Task,
        inputs: Mapping[str, Record],
        given: Mapping[str, Record],
        labels: Mapping[str, str],
        decisions: Decisions,
        init: str | None,
    ) -> None:
        self._name = name
        self._task = task
        self._inputs = inputs
        self._given = given
        self._decisions = decisions
        self._init = init
        self._has_spans = "spans" in task.fields
        used = (label for record in decisions.records.values() for label in task.schema.labels(record))
        self._labels = {**labels, **{label: labels.get(label, "") for label in (*decisions.notes.labels, *used)}}
        self._drawn = sorted(filter(is_for_scoring, inputs))
        self._others = sorted(inputs.keys() - self._drawn)
        self._order: list[str] = []
        self._guesses: dict[str, Record] = {}
        self._past: Past = []
        self._learner: Learner | None = None
        self._learned_from = 0
        self._problem = ""

    # What the page asks.

    def text(self, key: str | None = None) -> dict[str, Any]:
        """The next open text or that of `key`, with the status."""
        status = self.status()
        key = key or next(self._open(self._next_keys()), None)
        if key is None:
            return {"status": status, "previous": self._before(None)}
        record = self._record(key)
        decided = self._decisions.records.get(key)
        guess = decided or self._in_our_labels(self._given.get(key) or self._guesses.get(key, {}))
        words = split_words(record["text"], Splitter())
        return {
            "status": status,
            "key": key,
            "version": self._decisions.version(key),
            "previous": self._before(key),
            "state": "accepted" if decided else "skipped" if key in self._decisions else "open",
            "text": record["text"],
            "place": ", line ".join(str(record[own]) for own in ("file", "line") if own in record),
            "words": list(zip(words.starts, words.ends, strict=True)),
            "spans": [{own: span[own] for own in ("start", "end", "label")} for span in guess.get("spans", ())],
            "labels": list(self._task.schema.labels(guess)) if guess and not self._has_spans else [],
        }

    def decide(self, key: str, version: str, action: str, spans: list[Record], labels: list[str]) -> None:
        """`action` is accept, skip or reopen."""
        self._decisions.refresh()
        given = self._task.input(self._record(key))
        if version != self._decisions.version(key):
            raise Refused(409, "This text was decided elsewhere meanwhile. This is what was saved.")
        if not {*labels, *(span["label"] for span in spans)} <= self._labels.keys():
            raise UserError("That label isn't in the list. Add it first.")
        record = None
        if action == "accept":
            marked: Record = {"spans": spans} if self._has_spans else {"label": labels}
            try:
                record = given | self._task.record(
                    Row(given | marked, self._decisions.file, "", is_named=True), Report()
                )
            except BadRecord as error:
                raise UserError(str(error)) from None
            except Skipped:
                raise UserError("Choose a label, or skip this text.") from None
        self._decisions.decide(key, record, action == "skip")

    def add_label(self, name: str) -> None:
        if not name.strip() or len(name) > _LONGEST_LABEL or not name.isprintable():
            raise UserError(f"A label is a name of up to {_LONGEST_LABEL} characters.")
        if self._has_spans and len(self._labels) >= limits.LABELS:
            raise UserError(f"The limit is {limits.LABELS} labels.")
        if name.strip() not in self._labels:
            self._labels[name.strip()] = ""
            self._decisions.notes.labels.append(name.strip())
            self._decisions.save_notes()

    def status(self) -> dict[str, Any]:
        decisions = self._decisions
        decisions.refresh()
        self._keep_learning()
        start = f" --init {shell_word(self._init)}" if self._init else ""
        return {
            "hasSpans": self._has_spans,
            "labels": list(self._labels.items()),
            "accepted": len(decisions.records),
            "scoring": sum(map(is_for_scoring, decisions.records)),
            "skipped": len(decisions.notes.skipped),
            "left": len(self._inputs) - len(self._inputs.keys() & {*decisions.records, *decisions.notes.skipped}),
            "isLearning": self._learner is not None,
            "problem": self._problem,
            "curve": decisions.notes.curve,
            "chart": decisions.notes.chart,
            "command": f"python -m toolkit fit --task {self._name} --train {shell_word(str(decisions.file))}{start}",
        }

    # The order.

    def _record(self, key: str) -> Record:
        record = self._decisions.records.get(key) or self._inputs.get(key)
        if record is None:
            raise Refused(404, "This text is no longer among the inputs. Reload the page.")
        return record

    def _open(self, keys: Iterable[str]) -> Iterator[str]:
        return (key for key in keys if key not in self._decisions)

    def _next_keys(self) -> Iterable[str]:
        is_drawn = len(self._decisions.notes.decided) % _SCORING_EVERY == _SCORING_EVERY - 1
        return chain(self._drawn if is_drawn else (), self._order, self._others, self._drawn)

    def _before(self, key: str | None) -> str | None:
        decided = self._decisions.notes.decided
        earlier = decided[: decided.index(key)] if key in decided else decided
        return next((own for own in reversed(earlier) if own in self._inputs or own in self._decisions.records), None)

    def _in_our_labels(self, guess: Record) -> Record:
        """Another model's label is taken for the only one of ours that begins like it, as PER is for PERSON."""

        def ours(label: str) -> str | None:
            alike = [own for own in self._labels if own.casefold().startswith(label.casefold())]
            return label if label in self._labels else alike[0] if len(alike) == 1 else None

        if self._has_spans:
            return {"spans": [span | {"label": own} for span in guess.get("spans", ()) if (own := ours(span["label"]))]}
        return {"labels": list(filter(None, map(ours, self._task.schema.labels(guess))))}

    # The learning.

    def guess_with_init(self) -> None:
        """Before there is anything to learn from, the model of `--init` guesses and chooses."""
        if len(self._decisions.records) < ROUND_LABELS:
            self._learner = Learner(self._round(trains=False))
            self._take_result(waits=True)

    def close(self) -> None:
        if self._learner:
            self._learner.stop()

    def _keep_learning(self) -> None:
        self._take_result()
        labelled = len(self._decisions.records)
        if self._learner is None and labelled >= self._learned_from + ROUND_LABELS:
            self._learned_from = labelled
            self._learner = Learner(self._round(trains=True))

    def _round(self, trains: bool) -> Round:
        def texts(keys: list[str], most: int) -> dict[str, str]:
            return {key: self._inputs[key]["text"] for key in islice(self._open(keys), most)}

        records = self._decisions.records if trains else {}
        train = [record for key, record in records.items() if not is_for_scoring(key)]
        scoring = {key: record for key, record in records.items() if is_for_scoring(key)}
        pool = texts(self._others, _RANKED_TEXTS)
        drawn = texts(self._drawn, _GUESSED_DRAWN) | {key: record["text"] for key, record in scoring.items()}
        curve = self._decisions.notes.curve
        return Round(self._name, self._init, self._labels, train, scoring, pool, drawn, self._past, curve)

    def _take_result(self, waits: bool = False) -> None:
        learned = self._learner.result(waits) if self._learner else None
        if learned is None:
            return
        self._learner = None
        self._problem = learned.problem
        if not learned.problem:
            self._order = learned.order
            self._guesses = learned.guesses
            self._past = learned.past
            self._decisions.notes.curve = learned.curve
            self._decisions.notes.chart = learned.chart
            self._decisions.save_notes()
