"""Data that a program holds already: a list of records, a DataFrame, a `datasets.Dataset` or an Arrow table."""

import json
import sys
from collections.abc import Iterator, Mapping
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np

from toolkit.errors import UserError
from toolkit.io.formats.arrow import arrow_rows
from toolkit.io.formats.json_files import value_row
from toolkit.io.rows import Row
from toolkit.io.writing import cache_folder, write_atomically

_BATCH = 256


def _is_instance(value: object, module: str, *classes: str) -> bool:
    """Nothing is imported for this: a library that the program hasn't imported has made no value."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, name) for name in classes))


def _is_dataset(value: object) -> bool:
    return _is_instance(value, "datasets", "Dataset", "IterableDataset")


def is_in_memory(value: object) -> bool:
    """False for a path, and for a list of paths."""
    if isinstance(value, list | tuple):
        return bool(value) and isinstance(value[0], Mapping | list | tuple)
    return (
        _is_dataset(value)
        or _is_instance(value, "pandas", "DataFrame")
        or _is_instance(value, "polars", "DataFrame")
        or _is_instance(value, "pyarrow", "Table")
    )


def plain_records(data: Any) -> Iterator[Any]:
    """Each row as a dictionary of plain values. The items of a list that aren't records, such as strings, stay."""
    if _is_instance(data, "datasets", "DatasetDict", "IterableDatasetDict"):
        raise UserError(f"This data set has several splits. Choose one, as in data[{next(iter(data), 'train')!r}].")
    if _is_dataset(data):
        features = data.features.to_dict() if data.features else {}
        for row in arrow_rows(data.with_format("arrow").iter(_BATCH), features, Path("the data set")):
            if row.error:
                raise UserError(f"{row.place}: {row.error}")
            yield _plain(row.values)
    elif _is_instance(data, "pandas", "DataFrame"):
        for cells in data.itertuples(index=False, name=None):
            yield _plain(dict(zip(data.columns, cells, strict=True)))
    elif _is_instance(data, "polars", "DataFrame"):
        yield from map(_plain, data.iter_rows(named=True))
    elif _is_instance(data, "pyarrow", "Table"):
        for batch in data.to_batches(_BATCH):
            yield from map(_plain, batch.to_pylist())
    else:
        yield from map(_plain, data)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        if value.keys() == {"bytes", "path"}:  # the Hub's image column
            return str(stored_image(value["bytes"])) if isinstance(value["bytes"], bytes) else value["path"]
        return {str(key): _plain(own) for key, own in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Path):
        return str(value)
    return None if _is_missing(value) else value


def _is_missing(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return True
    return isinstance(value, float) and np.isnan(value)


def stored_image(content: bytes) -> Path:
    """A file for an image that came inside a table."""
    path = cache_folder() / "images" / blake2b(content, digest_size=16).hexdigest()
    if not path.exists():
        write_atomically(path, content)
    return path


def memory_rows(data: Any, name: str) -> Iterator[Row]:
    """`name` stands for the file in messages."""
    path = Path(name or "the data")
    if _is_instance(data, "datasets", "Dataset"):
        return arrow_rows(data.with_format("arrow").iter(_BATCH), data.features.to_dict(), path)
    return (value_row(value, path, f"row {number}") for number, value in enumerate(plain_records(data), 1))


def write_json_lines(data: Any, path: Path) -> Path:
    """Line n of the file is row n of the data."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(json.dumps(record, default=str) + "\n" for record in plain_records(data))
    return path
