"""Rows from the containers that any task's data may come in."""

from collections.abc import Iterator
from pathlib import Path

from toolkit.data.files import first_line, require_file, suffix
from toolkit.data.formats.arrow import parquet_rows
from toolkit.data.formats.json_files import json_lines_rows, json_rows, looks_like_json
from toolkit.data.formats.tables import table_cells, table_rows
from toolkit.data.rows import Fields, Row
from toolkit.errors import UserError

_KINDS = {
    "json": "json",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "parquet": "parquet",
    "xml": "xml",
    **dict.fromkeys(("tmx", "xlf", "xliff", "sdlxliff", "mqxliff", "mxliff", "sgm", "sgml"), "xml"),
    "csv": "table",
    "tsv": "table",
    "xlsx": "table",
    "xlsm": "table",
}
_OTHER_PROGRAMS = ("xls", "ods", "numbers", "docx", "doc", "pdf", "zip", "spacy", "pkl")


def container(path: Path, encoding: str) -> str:
    """`json`, `jsonl`, `parquet`, `xml`, `table`, or `text` for what only the task can tell."""
    require_file(path)
    ending = suffix(path)
    if ending in _OTHER_PROGRAMS:
        raise UserError(f"{path}: .{ending} files aren't read. Save the data as xlsx, CSV or JSON Lines.")
    kind = _KINDS.get(ending, "text")
    if kind in ("text", "jsonl") and path.is_file():
        line = first_line(path, encoding).strip()
        if line.startswith(("<?xml", "<srcset", "<refset", "<tmx", "<xliff")):
            return "xml"
        if looks_like_json(line):
            return "json" if line == "{" or line.startswith("[") else "jsonl"
    return kind


def container_rows(path: Path, encoding: str, fields: Fields, labelled: bool = True) -> Iterator[Row]:
    """One row per record. Text that is no other container is read as a table."""
    kind = container(path, encoding)
    if kind == "json":
        return json_rows(path, encoding)
    if kind == "jsonl":
        return json_lines_rows(path, encoding)
    if kind == "parquet":
        return parquet_rows(path)
    if kind == "xml":
        raise UserError(f"{path} is a kind of XML that this task doesn't read. See docs/formats.md for those it does.")
    return table_rows(path, table_cells(path, encoding, fields), fields, labelled)
