"""A trained model, from inputs to records, whatever runs its heads."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import asdict, fields
from numbers import Real
from os import PathLike, fspath
from typing import Any

import numpy as np

from toolkit.config.groups import ReadOptions
from toolkit.config.settings import build, flag
from toolkit.console import log
from toolkit.decoding.predictor import Backend, Predictor
from toolkit.errors import BadRecord, UserError, choices, shorten
from toolkit.io.in_memory import plain_records
from toolkit.io.inputs import Failed, checked_input, given_inputs
from toolkit.io.rows import Record, Scores, as_text, chunks, free_name
from toolkit.model.embedding import Pool, embed
from toolkit.model.gold import given_gold
from toolkit.registry import head_name
from toolkit.task import Redacts, TakesMinScore, Task
from toolkit.text.tokenizer import Tokenizer
from toolkit.views.page import Explanation, paragraph

Input = str | PathLike[str] | Mapping[str, Any]
#: What a prediction may add to a record, beside the task's own fields.
ADDED_KEYS = frozenset(("score", "scores", "truncated", "doubtful", "alternatives", "attention"))
# The cause may quote the input, so a redacted output doesn't give it.
_UNREADABLE = {"error": "This input couldn't be read."}
_READ_OPTIONS = tuple(entry.name for entry in fields(ReadOptions))


class Model:
    """`tasks` holds each head's task by the head's name. `network` gives the torch module."""

    def __init__(
        self,
        tasks: Mapping[str, Task],
        tokenizer: Tokenizer,
        backends: Mapping[str, Backend],
        pool: Pool | None = None,
        network: Callable[[], Any] | None = None,
    ) -> None:
        self.tasks = dict(tasks)
        self.tokenizer = tokenizer
        self._network = network
        self._backends = backends
        self._pool = pool
        self._renamed: set[str] = set()

    @property
    def network(self) -> Any:
        """The torch module, which a model on the native engine loads only now. An export has none."""
        return self._network and self._network()

    def predict(self, inputs: Input | Iterable[Input], task: str | None = None, **settings: Any) -> list[Record]:
        """One record for each input, in order. `settings` are the options of the command, such as `beam`.

        Inputs are strings or records, a DataFrame, a Dataset, or the `Path` of a file or a folder. For more than fits
        in memory, use `iter_predict`.
        """
        name = self.head(task)
        configured, records, min_score = self._prepared(inputs, name, settings)
        # A bad input is reported before any time is spent on the others.
        return list(self.outputs(list(records), name, configured, min_score))

    def iter_predict(
        self, inputs: Input | Iterable[Input], task: str | None = None, **settings: Any
    ) -> Iterator[Record]:
        """As `predict`, but inputs are read only as outputs are asked for, some thousands at a time."""
        name = self.head(task)
        configured, records, min_score = self._prepared(inputs, name, settings)
        return self.outputs(records, name, configured, min_score)

    def explain(self, inputs: Input | Iterable[Input], task: str | None = None, **settings: Any) -> Explanation:
        """The predictions and their attention, drawn. A notebook shows the result, and its `html` is a whole page."""
        name = self.head(task)
        configured, records, min_score = self._prepared(inputs, name, settings)
        return self.drawn(self.outputs(records, name, configured, min_score, explain=True), name)

    def test(self, records: Any, task: str | None = None, **settings: Any) -> Scores:
        """The task's metrics on labelled records, a DataFrame, a Dataset, files, or a folder with a test split."""
        name = self.head(task)
        options = _pop_read_options(settings)
        gold = given_gold(self.tasks[name], records, options)
        return self.tasks[name].score(self.predict_gold(gold, name, **settings), gold)

    def embed(self, texts: str | Iterable[str]) -> np.ndarray:
        """The backbone's pooled vector for each text: (texts, width), in float32."""
        if self._pool is None:
            raise UserError("This export can't embed texts. Load the folder that it was made from, or export it again.")
        return embed(_text_records(texts), self.tokenizer, self._pool)

    def head(self, name: str | None) -> str:
        """The head that `name` asks for. It may be left out where there is only one."""
        if not self.tasks:
            raise UserError("This folder holds a backbone and no head. Train one with `fit --init`.")
        if name is None:
            if len(self.tasks) > 1:
                raise UserError(f"This model has several tasks. Choose one with --task: {', '.join(self.tasks)}.")
            return next(iter(self.tasks))
        if not isinstance(name, str):
            raise UserError(f"The task must be a name, not {shorten(name)}. {choices('', self.tasks)}")
        name = name if name in self.tasks else head_name(name)
        if name not in self.tasks:
            raise UserError(f"This model has no task {name!r}. {choices(name, self.tasks)}")
        return name

    def options(self, name: str) -> list[str]:
        """The settings that a call may give this head."""
        task = self.tasks[name]
        own = fields(task.groups()[task.prediction_group]) if task.prediction_group else ()
        return [entry.name for entry in own] + (["min_score"] if isinstance(task, TakesMinScore) else [])

    def configured(self, name: str, settings: Mapping[str, Any]) -> Task:
        """The head's task, with the settings that one call asks for."""
        task = self.tasks[name]
        if not settings:
            return task
        known = self.options(name)
        if foreign := [setting for setting in settings if setting not in known]:
            others = f", which takes {', '.join(map(flag, known))}" if known else ""
            raise UserError(f"{flag(foreign[0])} doesn't apply to {name}{others}. Leave it out.")
        _check_min_score(settings.get("min_score"))
        asked = {key: _plain_setting(value) for key, value in settings.items() if key != "min_score"}
        if not asked or task.prediction_group is None:
            return task
        groups = asdict(task.settings)
        groups[task.prediction_group] |= asked
        task = copy(task)
        task.configure(groups)
        return task

    def input(self, item: Input, name: str, task: Task | None = None) -> Record:
        """A checked input, without labels. `task` is the configured one, where settings change what an input needs."""
        return checked_input(task or self.tasks[name], item)

    def predictor(self, name: str, explain: bool = False, min_score: float = 0.0) -> Predictor[Any]:
        return Predictor(self._backends[name], explain, min_score)

    def stream(self, records: Iterable[Record], name: str, explain: bool = False, **settings: Any) -> Iterator[Record]:
        """The outputs for inputs that are checked already. Nothing is computed until the first is asked for."""
        task = self.configured(name, settings)
        yield from self.outputs(records, name, task, settings.get("min_score"), explain)

    def predict_gold(self, gold: Iterable[Record], name: str, **settings: Any) -> list[Record]:
        """The outputs for labelled records, which may be corrected predictions with the scores still in them."""
        if settings.get("redact"):
            raise UserError("Redacted text can't be scored. Leave --redact out.")
        return self.predict(list(map(without_added_keys, gold)), name, **settings)

    def drawn(self, predictions: Iterable[Record], name: str) -> Explanation:
        draw = self.tasks[name].view.draw
        drawings = (paragraph(one["error"], "error") if type(one) is Failed else draw(one) for one in predictions)
        return Explanation.of(f"Predictions: {name}", drawings)

    def predictions(
        self, records: Iterable[Record], name: str, task: Task, min_score: float | None = None, explain: bool = False
    ) -> Iterator[tuple[Record, Record]]:
        """Each checked input with the fields that are predicted for it, in bounded memory. A `Failed` gets none."""
        predictor = self.predictor(name, explain, min_score or 0.0)
        for chunk in chunks(records):
            usable = [record for record in chunk if type(record) is not Failed]
            predicted = task.predict(usable, predictor)
            if min_score and isinstance(task, TakesMinScore):
                predicted = [task.above(prediction, min_score) for prediction in predicted]
            if len(usable) < len(chunk):
                remaining = iter(predicted)
                predicted = [{} if type(record) is Failed else next(remaining) for record in chunk]
            yield from zip(chunk, predicted, strict=True)

    def outputs(
        self, records: Iterable[Record], name: str, task: Task, min_score: float | None = None, explain: bool = False
    ) -> Iterator[Record]:
        """Each checked input with its prediction, as users get it."""
        shown = map(without_added_keys, records) if explain else records  # a drawing would take them for ours
        outputs = (self.output(*pair, task) for pair in self.predictions(shown, name, task, min_score, explain))
        return self.redacted(outputs, name, task)

    def redacted(self, outputs: Iterator[Record], name: str, task: Task) -> Iterator[Record]:
        """If the configured task asks for that."""
        # Only a call's own settings can ask for it, and asking a protocol costs as much as tagging a sentence.
        if task is not self.tasks[name] and isinstance(task, Redacts) and task.is_redacting:
            return (Failed(_UNREADABLE) if type(output) is Failed else task.redacted(output) for output in outputs)
        return outputs

    def output(self, record: Record, prediction: Record, task: Task) -> Record:
        """An input with its prediction. Where both have a key, the input's value gets another name."""
        if type(record) is Failed:
            return record
        output = record | prediction
        if len(output) < len(record) + len(prediction):
            for key in sorted(record.keys() & prediction.keys() - task.fields.keys()):
                if record[key] == prediction[key]:  # as when our own output is predicted again
                    continue
                name = free_name(key, output)
                output[name] = record[key]
                if key not in self._renamed:
                    self._renamed.add(key)
                    log.warning(f'The prediction has a "{key}", so the input\'s own is kept as "{name}".')
        if "offset" in record and "file" in record and "spans" in prediction:
            output["spans"] = _placed_in_file(prediction["spans"], record["offset"])
        return output

    def _prepared(self, inputs: Any, name: str, settings: dict[str, Any]) -> tuple[Task, Iterator[Record], Any]:
        """The configured task, the checked inputs and the least score."""
        if not settings:
            return self.tasks[name], given_inputs(self.tasks[name], inputs), None
        options = _pop_read_options(settings)
        unit = settings.pop("unit", None)
        task = self.configured(name, settings)
        return task, given_inputs(task, inputs, options, unit), settings.get("min_score")


def without_added_keys(record: Record) -> Record:
    if ADDED_KEYS.isdisjoint(record):
        return record
    return {key: value for key, value in record.items() if key not in ADDED_KEYS}


def _check_min_score(value: object) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if value is not None and not (is_number and 0 <= value <= 1):  # type: ignore[operator]
        raise UserError(f"--min-score is {shorten(value)}. It must be a number from 0 to 1, such as 0.8.")


def _placed_in_file(spans: list[Record], offset: object) -> list[Record]:
    if type(offset) is not int:
        return spans
    return [span | {"file_start": offset + span["start"], "file_end": offset + span["end"]} for span in spans]


def _pop_read_options(settings: dict[str, Any]) -> ReadOptions:
    given = {name: _plain_setting(settings.pop(name)) for name in _READ_OPTIONS if name in settings}
    return build(ReadOptions, given)


def _plain_setting(value: Any) -> Any:
    if isinstance(value, PathLike):
        return fspath(value)
    return value.item() if isinstance(value, np.generic) else value


def _text_records(texts: Any) -> Iterator[Record]:
    if isinstance(texts, Mapping) or not isinstance(texts, Iterable) or hasattr(texts, "columns"):
        raise UserError(f"embed takes a list of texts, or one column of a table, not {shorten(texts)}.")
    for number, text in enumerate([texts] if isinstance(texts, str) else plain_records(texts), 1):
        try:
            if not isinstance(text, str | None):
                raise BadRecord(f"must be a string, not {shorten(text)}.")
            yield {"text": as_text(text, "the text")}
        except BadRecord as error:
            raise UserError(f"Input {number}: {error}") from None
