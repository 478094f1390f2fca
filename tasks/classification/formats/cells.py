"""A text's labels as a row holds them: in one cell, or in a column for each label."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from toolkit.errors import BadRecord, Skipped, shorten
from toolkit.io.formats.annotations import chosen_results
from toolkit.io.formats.format import each_row
from toolkit.io.formats.json_files import embedded, listed_texts
from toolkit.io.rows import HIDDEN, Fields, Record, Row, as_text, is_empty, missing, plain_name

_MARKS = {"0": False, "0.0": False, "false": False, "": False, "1": True, "1.0": True, "true": True}
_HEAD_ROWS = 1000


def given_labels(values: Record) -> Record:
    """`{"label": name}` or `{"labels": [names]}`. Only a column with a plural name is cut at its separators."""
    if "labels" in values and "label" not in values:
        cell = _parsed(values["labels"])
        return {"labels": _names(re.split("[,;|]", cell) if isinstance(cell, str) else cell)}
    if "label" not in values:
        raise missing(values, "label", instead="labels")
    if values["label"] is None:
        raise Skipped(HIDDEN)
    names = _names(_parsed(values["label"]))
    if not names:
        raise Skipped("it has no label")
    return {"labels": names} if len(names) > 1 else {"label": names[0]}


def _parsed(cell: Any) -> Any:
    """A list or an object that a table's cell spells. Label Studio has `choices`, and spaCy a number for each label."""
    if isinstance(cell, str):
        cell = embedded(cell, "labels") if cell.lstrip().startswith('{"') else listed_texts(cell)
    if isinstance(cell, str) and re.fullmatch(r"\s*\[[\d\s,]*\]\s*", cell):
        return re.findall(r"\d+", cell)
    if not isinstance(cell, dict):
        return cell
    if "choices" in cell:
        return cell["choices"]
    if not all(isinstance(own, int | float) for own in cell.values()):
        raise BadRecord(f"labels must be a name, a list of names, or a number for each name, not {shorten(cell)}.")
    return [name for name, weight in cell.items() if weight >= 0.5]


def _names(cell: Any) -> list[str]:
    names = [_name(item) for item in (cell if isinstance(cell, list) else [cell]) if not is_empty(item)]
    if len(names) > 2 and {*names} <= {"0", "1"}:
        raise BadRecord(f"the labels {shorten(cell)} are marks with no names. List the names, or give each a column.")
    return list(dict.fromkeys(names))


def _name(item: Any) -> str:
    """A spreadsheet's 1.0 is the label 1."""
    if isinstance(item, list | dict):
        raise BadRecord(f"a label must be a name, not {shorten(item)}. For spans in a text, use --task ner.")
    if isinstance(item, bool):
        return str(item)
    return as_text(int(item) if isinstance(item, float) and item.is_integer() else item, "a label").strip()


def _annotated(row: Row, fields: Fields) -> list[Row] | None:
    values = row.values
    if isinstance(values.get("data"), dict) and {"annotations", "completions", "predictions"} & values.keys():
        return [_label_studio_row(row, fields)]
    if "data" in values and "label" in values and "text" not in fields.find(tuple(values)):  # doccano before 1.6
        values = row.values = {"text" if key == "data" else key: value for key, value in values.items()}
    if fields.chosen.keys() & {"label", "labels"}:
        return None
    if "Comments" in values and isinstance(values.get("label"), str):  # doccano's CSV
        row.values = values | {"label": values["label"].split("#")}
    elif isinstance(values.get("label_text"), str) and "label" in values:  # a name beside its number
        row.values = {key: own for key, own in values.items() if key != "label_text"} | {"label": values["label_text"]}
    return None


def _label_studio_row(row: Row, fields: Fields) -> Row:
    data = {key: own for key, own in fields.rename(row.values["data"]).items() if key not in ("label", "labels")}
    try:
        results = [result.get("value") for result in chosen_results(row.values)]
    except Skipped as reason:
        return replace(row, values=data, error=reason, is_named=True)
    chosen = [result["choices"] for result in results if isinstance(result, dict) and "choices" in result]
    labels = [label for own in chosen for label in (own if isinstance(own, list) else [own])]
    return replace(row, values=data | {"label": labels}, is_named=True)


ANNOTATED = each_row(_annotated)


def marked_columns(rows: Iterable[Row], fields: Fields) -> Iterator[Row]:
    """Where there is no column of labels, two or more that hold only 0 and 1 are a label each."""
    rows = iter(rows)
    head = list(islice(rows, _HEAD_ROWS))
    sound = [row.values for row in head if not row.error and not row.is_named]
    taken = fields.find(tuple(sound[0])) if sound else {}
    has_labels = {"label", "labels"} & {*taken, *fields.chosen}
    keys = [key for key in sound[0] if key not in taken.values() and plain_name(key) != "id"] if sound else []
    columns = [key for key in keys if all(_mark(values.get(key)) is not None for values in sound)]
    columns = [key for key in columns if not all(is_empty(values.get(key)) for values in sound)]
    if has_labels or len(columns) < 2:
        yield from chain(head, rows)
        return
    for row in chain(head, rows):
        marks = {key: _mark(row.values.get(key)) for key in columns}
        if wrong := next((key for key in columns if marks[key] is None), None):
            row.error = row.error or BadRecord(f"{wrong} is {shorten(row.values[wrong])}, and must be 0 or 1.")
        others = {key: value for key, value in row.values.items() if key not in marks}
        yield replace(row, values=others | {"labels": [key for key in columns if marks[key]]})


def _mark(cell: Any) -> bool | None:
    return False if is_empty(cell) else _MARKS.get(str(cell).strip().lower())
