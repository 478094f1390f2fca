"""Predictions as the rows of a table."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from toolkit.console import log
from toolkit.data.inputs import free_name
from toolkit.data.rows import Record
from toolkit.errors import UserError, shorten

if TYPE_CHECKING:
    from pandas import DataFrame

#: Whole numbers, in columns that are empty where nothing was found.
OFFSET_COLUMNS = ("start", "end", "file_start", "file_end")
#: The most that a spreadsheet's cell holds.
CELL_CHARACTERS = 32_767
#: A longer cell stands on its input's first row alone, or a table would grow with the square of a text's length.
REPEATED_CHARACTERS = 2000
_SPAN_COLUMNS = {"start": "start", "end": "end", "label": "label", "span": "text", "score": "score"}
_ANSWER_COLUMNS = {"answer": "text", "start": "start", "end": "end", "score": "score"}


def to_frame(outputs: Iterable[Record]) -> "DataFrame":
    """The table that `predict --output FILE.csv` writes. A tagger's has a row for each span."""
    import pandas

    records: Any = [outputs] if isinstance(outputs, Mapping) else outputs
    if not isinstance(records, Iterable):
        raise UserError(f"to_frame takes the records that predict gives, not {shorten(outputs)}.")
    frame = pandas.DataFrame(list(table_rows(records)))
    has_offsets = "span" in frame or "answer" in frame
    return frame.astype({name: "Int64" for name in OFFSET_COLUMNS if has_offsets and name in frame})


def table_rows(records: Iterable[Record]) -> Iterator[Record]:
    renamed: set[str] = set()
    for record in records:
        rows = _record_rows(record)
        for name in rows[0].keys() - record.keys() - renamed:
            if name.startswith("input_"):
                renamed.add(name)
                log.warning(
                    f'The table has a "{name.rpartition("input_")[2]}", so the input\'s own is kept as "{name}".'
                )
        yield from rows


def _record_rows(record: Record) -> list[Record]:
    """At least one row, with the input's own keys first."""
    if not isinstance(record, Mapping):
        raise UserError(f"A table is made of the records that predict gives, not of {shorten(record)}.")
    if "text" in record and isinstance(record.get("spans"), list):
        own = _without(record, "spans", "words")
        if "file" in own and len(own["text"]) > CELL_CHARACTERS:
            own["text"] = None  # no spreadsheet could hold it, and the file does
        return _rows_of(own, record["spans"] or [{}], _SPAN_COLUMNS, "span")
    if "question" in record and isinstance(record.get("answers"), list):
        if record["answers"]:
            return _rows_of(_without(record, "answers"), record["answers"], _ANSWER_COLUMNS, "answer")
        return _rows_of(_without(record, "answers", "score"), [{"score": record.get("score")}], _ANSWER_COLUMNS, "")
    if "image" in record and isinstance(record.get("captions"), list):
        captions = [{"text": text} for text in record["captions"]]
        return _rows_of(_without(record, "captions"), captions or [{}], {"caption": "text"}, "caption")
    return [dict(record)]


def _without(record: Record, *keys: str) -> Record:
    return {key: value for key, value in record.items() if key not in keys}


def _rows_of(record: Record, found: list[Record], columns: dict[str, str], noun: str) -> list[Record]:
    """`columns` gives the key in what was found that fills each column."""
    own = {free_name(key, record) if key in columns else key: value for key, value in record.items()}
    repeated = {key: None if len(str(value)) > REPEATED_CHARACTERS else value for key, value in own.items()}
    rows: list[Record] = []
    for item in found:
        row: dict[str, Any] = (repeated if rows else own) | {column: item.get(key) for column, key in columns.items()}
        for key, value in _without(item, *columns.values()).items():
            row[f"{noun}_{key}" if key in own else key] = value
        rows.append(row)
    return rows
