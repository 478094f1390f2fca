"""Parquet files and Arrow tables, which is how the Hub stores its data sets."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolkit.config import limits
from toolkit.errors import BadRecord, UserError
from toolkit.io.files import too_large, unpacked_limit
from toolkit.io.rows import Row


def parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            groups = [file.metadata.row_group(index).total_byte_size for index in range(file.num_row_groups)]
            limit = min(unpacked_limit(path), 2 * limits.DOCUMENT_BYTES)
            if max(groups, default=0) > limit:
                raise too_large(path, limit)
            described = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", b"{}"))
            yield from arrow_rows(file.iter_batches(256), described.get("info", {}).get("features", {}), path)
    except (pyarrow.ArrowException, OSError, json.JSONDecodeError, UnicodeError) as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise UserError(f"{path} is not a readable Parquet file ({cause}). Export it again.") from None


def _has_labels(feature: Any) -> bool:
    if isinstance(feature, dict):
        return feature.get("_type") == "ClassLabel" or any(map(_has_labels, feature.values()))
    return isinstance(feature, list) and any(map(_has_labels, feature))


def _named(value: Any, feature: Any) -> Any:
    """The value with a name for each label in it, at any depth. A hidden label, which the Hub stores as -1, is None."""
    if isinstance(value, list):
        return [_named(item, feature) for item in value]
    if isinstance(feature, list):
        return _named(value, feature[0])
    if not isinstance(feature, dict):
        return value
    if not isinstance(feature.get("_type"), str):  # an object, with a feature for each key
        return {key: _named(own, feature.get(key)) for key, own in value.items()} if isinstance(value, dict) else value
    if feature["_type"] != "ClassLabel" or type(value) is not int:
        return _named(value, feature.get("feature"))
    if value >= len(feature["names"]):
        raise BadRecord(f"holds the number {value}, which is none of its {len(feature['names'])} labels.")
    return feature["names"][value] if value >= 0 else None


def arrow_rows(batches: Any, features: dict[str, Any], path: Path) -> Iterator[Row]:
    """The Hub stores a label as its index. Rows hold its name."""
    labelled = {key for key, feature in features.items() if _has_labels(feature)}
    records = (values for batch in batches for values in batch.to_pylist())
    for number, values in enumerate(records, 1):
        row = Row(values, path, f"row {number}")
        for key in labelled & values.keys():
            try:
                values[key] = _named(values[key], features[key])
            except BadRecord as error:
                row.error = BadRecord(f"{key} {error}")
        yield row
