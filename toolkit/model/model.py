"""A trained model, from inputs to records. It runs on torch or, once exported, on ONNX Runtime."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import asdict
from os import PathLike, fspath
from typing import Any

from toolkit.config.settings import flag
from toolkit.data.rows import Record, Scores
from toolkit.decoding.predictor import Predictor, Runner
from toolkit.errors import BadRecord, UserError, choices, shorten
from toolkit.registry import head_name
from toolkit.task import Task
from toolkit.text.tokenizer import Tokenizer
from toolkit.views.drawings import paragraph
from toolkit.views.page import Explanation, card

Input = str | PathLike[str] | Mapping[str, Any]
# Inputs are sorted by length within a chunk. A larger one wastes less on padding, and needs more memory.
CHUNK_RECORDS, CHUNK_CHARACTERS = 4096, 500_000


class Model:
    """`tasks` holds each head's task by the head's name. `network` is the torch module, unless exported."""

    def __init__(
        self,
        tasks: Mapping[str, Task],
        tokenizer: Tokenizer,
        runners: Mapping[str, Runner],
        network: Any = None,
    ) -> None:
        self.tasks, self.tokenizer, self.network = dict(tasks), tokenizer, network
        self._runners = runners

    def predict(self, inputs: Input | Iterable[Input], task: str | None = None, **settings: Any) -> list[Record]:
        """One record for each input, in order. `settings` are those of the search, such as `beam`."""
        name = self.head(task)
        return list(self.stream(self._checked(inputs, name), name, **settings))

    def explain(self, inputs: Input | Iterable[Input], task: str | None = None, **settings: Any) -> Explanation:
        """The predictions and their attention, drawn. A notebook shows the result, and its `html` is a whole page."""
        name = self.head(task)
        return self.drawn(self.stream(self._checked(inputs, name), name, explain=True, **settings), name)

    def drawn(self, predictions: Iterable[Record], name: str) -> Explanation:
        draw = self.tasks[name].view.draw
        cards = (
            card(paragraph(record["error"], "error") if "error" in record else draw(record)) for record in predictions
        )
        return Explanation(f"Predictions: {name}", "\n".join(cards))

    def _checked(self, inputs: Input | Iterable[Input], name: str) -> list[Record]:
        records = []
        for number, item in enumerate([inputs] if isinstance(inputs, str | PathLike | Mapping) else inputs, 1):
            try:
                records.append(self.input(item, name))
            except BadRecord as error:
                raise UserError(f"Input {number}: {error}") from None
        return records

    def test(self, records: Iterable[Record], task: str | None = None, **settings: Any) -> Scores:
        """The task's metrics on labelled records, as `convert` prints them."""
        name, gold = self.head(task), list(records)
        return self.tasks[name].score(self.predict(gold, name, **settings), gold)

    def head(self, name: str | None) -> str:
        """The head that `name` asks for. It may be left out where there is only one."""
        if not self.tasks:
            raise UserError("This folder holds a backbone and no head. Train one with `fit --init`.")
        if name is None:
            if len(self.tasks) > 1:
                raise UserError(f"This model has several tasks. Choose one with --task: {', '.join(self.tasks)}.")
            return next(iter(self.tasks))
        name = name if name in self.tasks else head_name(name)
        if name not in self.tasks:
            raise UserError(f"This model has no task {name!r}. {choices(name, self.tasks)}")
        return name

    def input(self, item: Input, name: str) -> Record:
        """A checked input, without labels."""
        task = self.tasks[name]
        if isinstance(item, str | PathLike):
            return task.input({task.inputs[0]: fspath(item)})
        if not isinstance(item, Mapping):
            raise BadRecord(f"must be a string or a record, not {shorten(item)}.")
        return task.input(dict(item))

    def predictor(self, name: str, explain: bool = False) -> Predictor:
        return Predictor(self.tokenizer, self._runners[name], explain)

    def configured(self, name: str, settings: Mapping[str, Any]) -> Task:
        """The head's task, with the settings that one call asks for."""
        task = self.tasks[name]
        if not settings:
            return task
        groups = asdict(task.settings)
        own: dict[str, Any] = groups[task.prediction_group] if task.prediction_group else {}
        if foreign := [setting for setting in settings if setting not in own]:
            others = f", which takes {', '.join(map(flag, own))}" if own else ""
            raise UserError(f"{flag(foreign[0])} doesn't apply to {name}{others}. Leave it out.")
        own.update(settings)
        task = copy(task)
        task.configure(groups)
        return task

    def stream(self, records: Iterable[Record], name: str, explain: bool = False, **settings: Any) -> Iterator[Record]:
        """Predict checked inputs in bounded memory. An `error` record is passed on as it is."""
        task, predictor = self.configured(name, settings), self.predictor(name, explain)
        for chunk in _chunks(records):
            predictions = iter(task.predict([record for record in chunk if "error" not in record], predictor))
            yield from (record if "error" in record else record | next(predictions) for record in chunk)


def _chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    chunk: list[Record] = []
    characters = 0
    for record in records:
        chunk.append(record)
        characters += sum(len(value) for value in record.values() if isinstance(value, str))
        if len(chunk) >= CHUNK_RECORDS or characters >= CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk
