"""A file of predictions, ours or another tool's, lined up with the test records."""

from bisect import bisect_left
from collections import deque
from collections.abc import Hashable, Iterator
from pathlib import Path

from toolkit.config.groups import ReadOptions
from toolkit.console import count, log
from toolkit.errors import BadRecord, Skipped, UserError, shorten
from toolkit.io.files import lines
from toolkit.io.formats.format import container, container_rows
from toolkit.io.records import named_values
from toolkit.io.rows import Fields, Record, Report, Row, plain_name
from toolkit.io.sources import Source
from toolkit.task import Task
from toolkit.text.words import nfc

_PREDICTION_KEYS = ("prediction", "predicted", "pred", "hypothesis", "prediction_text", "generated_text")


def read_predictions(task: Task, path: Path, gold: list[Record], options: ReadOptions) -> list[Record]:
    """One prediction for each gold record. They are matched by their inputs, or else by id or order."""
    rows = list(_rows(task, path, options))
    if not rows:
        raise UserError(f"{path} holds no predictions. Check that it is the right file.")
    if not any(_holds_input(task, row.values) for row in rows):
        rows = _with_inputs(task, rows, gold, path)
    waiting: dict[Hashable, deque[Record]] = {}
    for row in rows:
        prediction = _prediction(task, row)
        waiting.setdefault(_key(task, prediction), deque()).append(prediction)
    found = [queue.popleft() if (queue := waiting.get(_key(task, record))) else None for record in gold]
    if absent := [record for record, prediction in zip(gold, found, strict=True) if prediction is None]:
        raise UserError(
            f"{path} has no prediction for {len(absent):,} of the {count(len(gold), 'test record')}, the first being "
            f"{shorten(absent[0][task.inputs[0]])}. Predict on the very file that --test names."
        )
    if extra := len(rows) - len(gold):
        log.warning(f"Left out {count(extra, 'prediction')} of {path} whose input is not in the test data.")
    return [_on_gold_text(prediction, record) for prediction, record in zip(filter(None, found), gold, strict=True)]


def _written_field(task: Task) -> str | None:
    """The field of a task that writes text."""
    return next((name for name in ("target", "captions") if name in task.fields), None)


def _label_fields(task: Task) -> list[str]:
    return [name for name in task.fields if name not in task.inputs]


def _rows(task: Task, path: Path, options: ReadOptions) -> Iterator[Row]:
    """With the fields under their own names."""
    kind = container(path, options.encoding)
    written = _written_field(task)
    if written and kind == "text":
        for number, line in lines(path, options.encoding):
            yield Row({written: line}, path, f"line {number}")
        return
    fields = Fields(task.fields, {})
    if kind in ("json", "jsonl") and (own := _own_rows(task, path, options, fields)) is not None:
        yield from own
        return
    for row in task.parser.rows(Source([path]), ReadOptions(encoding=options.encoding), fields):
        if not row.error:
            row.values = named_values(task, row, fields)
        yield row


def _own_rows(task: Task, path: Path, options: ReadOptions, fields: Fields) -> list[Row] | None:
    """Records as `predict` writes them, or SQuAD's `{id: answer}`. None for any other JSON."""
    rows = list(container_rows(path, options.encoding, fields))
    predicted = _written_field(task) or _label_fields(task)[0]
    if all(row.error or predicted in row.values for row in rows):
        return rows
    if predicted != "spans" and all(row.error or _named_prediction(row.values) for row in rows):
        return rows
    answers = rows[0].values
    is_by_id = len(rows) == 1 and all(isinstance(text, str) for text in answers.values())
    if predicted == "answers" and is_by_id and not fields.find(tuple(answers)):
        return [Row({"id": key, "answer": text}, path, f"id {key}") for key, text in answers.items()]
    return None


def _holds_input(task: Task, values: Record) -> bool:
    return task.inputs[0] in values or ("tokens" in values and "spans" in task.fields)


def _with_inputs(task: Task, rows: list[Row], gold: list[Record], path: Path) -> list[Row]:
    by_id = {str(row.values["id"]): row for row in rows if "id" in row.values}
    if len(by_id) == len(rows) and all(str(record.get("id")) in by_id for record in gold):
        rows = [by_id[str(record["id"])] for record in gold]
    while len(rows) > len(gold) and _is_blank_line(rows[-1]):
        rows = rows[:-1]
    if len(rows) != len(gold):
        raise UserError(
            f"{path} has {count(len(rows), 'prediction')} for {count(len(gold), 'test record')}, and no inputs or ids "
            "to match them by. Give it one for each record, in order."
        )
    return [
        Row(row.values | {name: record[name] for name in task.inputs}, path, row.where, row.error)
        for row, record in zip(rows, gold, strict=True)
    ]


def _is_blank_line(row: Row) -> bool:
    return not row.error and all(isinstance(value, str) and not value.strip() for value in row.values.values())


def _prediction(task: Task, row: Row) -> Record:
    values = row.values
    try:
        if row.error:
            raise row.error
        if field := _written_field(task):
            text = _first_text(values.get(_named_prediction(values) or field), field)
            given = {name: row.text(name) for name in task.inputs}
            return given | {field: [text] if field == "captions" else text}
        if "answers" in task.fields:
            # Only its text is scored, so an answer need not be a part of the context.
            text = _first_text(values.get(_named_prediction(values) or "answers", values.get("answer")), "answers")
            return {name: row.text(name) for name in task.inputs} | {"answers": [{"text": text}] if text else []}
        if "spans" not in task.fields and (named := _named_prediction(values)):
            others = {key: value for key, value in values.items() if key not in _label_fields(task)}
            values = row.values = others | {_label_fields(task)[0]: values[named]}
        return task.record(row, Report())
    except Skipped:
        return values | {"spans": []} if "spans" in task.fields else values
    except BadRecord as error:
        raise UserError(f"{row.place}: {error}") from None


def _named_prediction(values: Record) -> str | None:
    """Tools often write their output beside the gold, which then has the field's own name."""
    return next((key for key in values if plain_name(key) in _PREDICTION_KEYS), None)


def _first_text(value: object, name: str) -> str:
    while isinstance(value, list | dict):
        value = value.get("text") if isinstance(value, dict) else next(iter(value), "")
    if not isinstance(value, str):
        raise BadRecord(f"a prediction needs text under {name}, not {shorten(value)}.")
    return value


def _key(task: Task, record: Record) -> Hashable:
    """Tools differ in where they put spaces, and in where they keep images."""
    if not task.schema.reads_text:
        return Path(record.get(task.inputs[0], "")).name
    texts = (str(record.get(name, "")) for name in task.inputs)
    return tuple("".join((text if "spans" in task.fields else nfc(text)).split()) for text in texts)


def _on_gold_text(prediction: Record, gold: Record) -> Record:
    """Spans keep their characters where the two texts differ in whitespace."""
    if "spans" not in prediction or prediction.get("text") == gold.get("text"):
        return prediction
    text = gold["text"]
    theirs = _ink(prediction["text"])
    ours = _ink(text)
    spans = []
    for span in prediction["spans"]:
        start = ours[bisect_left(theirs, span["start"])]
        end = ours[bisect_left(theirs, span["end"]) - 1] + 1
        spans.append(span | {"start": start, "end": end, "text": text[start:end]})
    return {"text": text, "spans": spans}


def _ink(text: str) -> list[int]:
    return [offset for offset, character in enumerate(text) if not character.isspace()]
