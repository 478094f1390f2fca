"""JSON that wraps its records: in a list under some key, by their ids, or by column as pandas writes them."""

from collections.abc import Iterable
from typing import Any

from toolkit.errors import BadRecord
from toolkit.io.formats.format import each_row
from toolkit.io.formats.json_files import value_row
from toolkit.io.rows import Fields, Record, Row


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _by_column(values: Record) -> list[Record] | None:
    """`DataFrame.to_json` gives `{column: {row's number: cell}}`, or with orient="split" the columns apart."""
    names = values.get("columns")
    data = values.get("data")
    if isinstance(names, list) and isinstance(data, list) and all(isinstance(cells, list) for cells in data):
        return [dict(zip(map(str, names), cells, strict=False)) for cells in data]
    columns = list(values.values())
    if not columns or not all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns):
        return None
    if not columns[0] or not all(map(str.isdecimal, columns[0])):
        return None
    return [{name: column[number] for name, column in values.items()} for number in columns[0]]


def _are_spans(items: list[Record], around: Record) -> bool:
    """Whether these objects hold offsets into a text that stands beside their list."""
    longest = max((len(value) for value in around.values() if isinstance(value, str)), default=-1)
    offsets = [value for value in items[0].values() if type(value) is int and value <= longest]
    has_lists = any(isinstance(value, list) for key, value in items[0].items() if not key.startswith("label"))
    return len(offsets) > 1 and not has_lists


def _unwrapped(values: Record, fields: Fields) -> list[Record] | None:
    if (records := _by_column(values)) is not None:
        return records
    lists = [key for key, value in values.items() if _is_records(value)]
    if set(fields.find(tuple(values)).values()) - set(lists):
        return None
    if "spans" in fields.usual and any(_are_spans(values[key], values) for key in lists):
        return None
    with_fields = [key for key in lists if fields.find(tuple(values[key][0]))]
    if len(with_fields) > 1:
        raise BadRecord(f"holds several lists of records: {', '.join(with_fields)}. Save each in a file of its own.")
    if with_fields or len(lists) == 1:
        return values[(with_fields or lists)[0]]
    if values and all(isinstance(own, dict) and len(fields.find(tuple(own))) > 1 for own in values.values()):
        return [{"id": key} | own for key, own in values.items()]
    return None


def _expand(row: Row, fields: Fields) -> Iterable[Row] | None:
    if not any(isinstance(value, list | dict) for value in row.values.values()):
        return None
    row.values = _with_paths(row.values, fields)
    records = _unwrapped(row.values, fields)
    if records is None:
        return None
    return (
        value_row(_with_paths(record, fields), row.path, f"{row.where}, record {number}")
        for number, record in enumerate(records, 1)
    )


def _with_paths(values: Record, fields: Fields) -> Record:
    """`--columns source=pair.en` reaches into a nested object."""
    for path in fields.chosen.values():
        if "." in path and path not in values:
            value = reach(values, path)
            if value is not None:
                values = values | {path: value}
    return values


def reach(value: Any, path: str) -> Any:
    """What `pair.en` or `place.1` leads to, or None. A list's items are counted from 1."""
    for key in path.split("."):
        if isinstance(value, list):
            value = {str(number): item for number, item in enumerate(value, 1)}
        value = value.get(key) if isinstance(value, dict) else None
    return value


shape = each_row(_expand)
