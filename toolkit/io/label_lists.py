"""`--labels`: the names of the labels that are wanted, each perhaps with a description."""

from collections.abc import Mapping
from os.path import isfile
from pathlib import Path
from typing import Any

from toolkit.errors import UserError, shorten
from toolkit.io.files import lines, read_text, require_file, suffix
from toolkit.io.formats.tables import HEADER_SEARCH, table_cells
from toolkit.io.rows import Fields

_TABLES = ("csv", "tsv", "xlsx")
_YAML = ("yaml", "yml", "json")
_COLUMNS = Fields({"label": ("name", "class", "category"), "description": ("definition", "meaning", "text")}, {})


def as_pairs(given: Any) -> Any:
    """A mapping or a list as pairs, so that no label is taken for an option or a file. A string stays as it is."""
    if isinstance(given, Mapping):
        return [[str(name), str(description or "")] for name, description in given.items()]
    if isinstance(given, list | tuple):
        return [list(item) if isinstance(item, list | tuple) else [str(item), ""] for item in given]
    return given


def read_labels(given: Any, encoding: str) -> dict[str, str]:
    """From names with commas, a file, or what `as_pairs` made."""
    if isinstance(given, str):
        is_file = suffix(Path(given[-200:])) in (*_TABLES, *_YAML, "txt") or isfile(given)  # noqa: PTH113 (any length)
        given = _read_file(Path(given), encoding) if is_file else given.split(",")
    pairs = as_pairs(given)
    if not isinstance(pairs, list) or not all(0 < len(pair) <= 2 for pair in pairs):
        raise UserError(f"--labels takes names, each perhaps with a description, not {shorten(given)}.")
    labels = {str(name).strip(): " ".join(map(str, rest)).strip() for name, *rest in pairs if str(name).strip()}
    if not labels:
        raise UserError("--labels holds no name. Give some, as in --labels billing,delivery.")
    return labels


def _read_file(path: Path, encoding: str) -> Any:
    require_file(path)
    if suffix(path) in _TABLES:
        return _table_pairs(path, encoding)
    if suffix(path) not in _YAML:
        return [line for _, line in lines(path, encoding)]
    import yaml

    try:
        return yaml.load(read_text(path, encoding), yaml.BaseLoader)  # all text, so that `no` isn't false
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None


def _table_pairs(path: Path, encoding: str) -> list[list[str]]:
    """A header names both columns, or the only one. What stands above it is a title."""
    rows = [cells for _, cells in table_cells(path, encoding, _COLUMNS) if any(map(str.strip, cells))]
    width = max((sum(bool(cell.strip()) for cell in row) for row in rows), default=0)
    for number, header in enumerate(rows[: HEADER_SEARCH if width > 1 else 1]):
        named = _COLUMNS.find(tuple(header))
        if "label" in named and len(named) >= min(width, 2):
            places = [header.index(named[column]) for column in _COLUMNS.usual if column in named]
            below = (row for row in rows[number + 1 :] if row != header)
            return [[row[place] for place in places if place < len(row)] for row in below]
    return rows
