"""SQuAD's JSON: articles, their paragraphs, and the questions on each."""

from collections.abc import Iterator
from typing import Any

from toolkit.data.formats.format import each_row
from toolkit.data.rows import Fields, Record, Row
from toolkit.errors import BadRecord, shorten

_LEVELS = ("data", "paragraphs", "qas")
# CMRC 2018 was first published with these names.
_RENAMED = {"context_text": "context", "query_text": "question", "query_id": "id"}


def _level(node: Record) -> str | None:
    return next((key for key in _LEVELS if isinstance(node.get(key), list)), None)


def _questions(node: Any, inherited: Record, fields: Fields) -> Iterator[Any]:
    if not isinstance(node, dict):
        yield node
        return
    node = {_RENAMED.get(key, key): value for key, value in node.items()}
    level = _level(node)
    if level is None:
        yield inherited | node
        return
    shared = ("title", fields.find(tuple(node)).get("context", "context"))
    inherited = inherited | {key: node[key] for key in shared if key in node}
    for child in node[level]:
        yield from _questions(child, inherited, fields)


def _question_rows(row: Row, fields: Fields) -> Iterator[Row]:
    for number, values in enumerate(_questions(row.values, {}, fields), 1):
        where = f"{row.where}, question {number}"
        if isinstance(values, dict):
            yield Row(values, row.path, f"{where} (id {shorten(values['id'])})" if "id" in values else where)
        else:
            yield Row({}, row.path, where, BadRecord(f"expected an object, not {shorten(values)}. Mend it."))


def _expand(row: Row, fields: Fields) -> Iterator[Row] | None:
    is_table = "columns" in row.values  # pandas' orient="split" has a list named data too
    return _question_rows(row, fields) if _level(row.values) and not is_table else None


shape = each_row(_expand)
